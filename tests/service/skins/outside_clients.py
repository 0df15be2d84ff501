"""Calls a service as applications of TEI and KServe do, and prints what they got. It runs without whyword."""

import asyncio
import json
import sys

import httpx
from kserve import InferenceRESTClient, RESTConfig
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.postprocessor.tei_rerank import TextEmbeddingInference


def rerank(url, authorization, query, passages):
    reranker = TextEmbeddingInference(base_url=url, top_n=2, auth_token=authorization)
    nodes = [NodeWithScore(node=TextNode(text=passage)) for passage in passages]
    return [[node.text, node.score] for node in reranker.postprocess_nodes(nodes, query_str=query)]


async def ask_kserve(url, authorization, model, texts):
    headers = {"authorization": authorization}
    async with InferenceRESTClient(RESTConfig(protocol="v1")) as client:
        answers = {
            "ready": await client.is_model_ready(url, model, headers=headers),
            "predicted": await client.infer(url, {"instances": texts}, model, headers=headers),
            "explained": await client.explain(url, model, {"instances": texts}, headers=headers),
        }
        try:
            await client.explain(url, model, {"instances": [" "]}, headers=headers)
        except httpx.HTTPStatusError as error:
            answers["refusal"] = str(error)
    return answers


if __name__ == "__main__":
    url, authorization, model, query, *texts = sys.argv[1:]
    answers = asyncio.run(ask_kserve(url, authorization, model, texts))
    print(json.dumps({**answers, "reranked": rerank(url, authorization, query, texts)}))
