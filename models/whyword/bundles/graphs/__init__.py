"""The ONNX graphs of the BERT block, all on one file of weights.

`forward` gives logits, and `half` and `lean` give the same in float16 and for int8. `backward` adds a backward pass,
which `lrp` and `ig` complete. A value in a graph is its name, a string, so comments give the shapes, by these axes:

    rows       the passages of one call
    tokens     the tokens of all rows, end to end
    lanes      the sequences that attention sees. Each holds one row or several
    lane       the slots of one lane. A slot holds a token, or is empty
    width      the size of a token's vector, which is heads * head_size
    inner      the size of a token's vector inside the feed-forward part

The names of a layer's weights start with its number: `query`, `key` and `value`; `mix`, which mixes the heads; `up` and
`down`, the feed-forward part; and `mix_norm` and `down_norm`, the layer norms that follow `mix` and `down`.
"""
