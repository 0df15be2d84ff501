"""The ONNX graphs of an encoder, all on one file of weights.

An architecture describes its forward pass once, as a `network.Network` that calls `steps.Steps`. Each graph is that
pass with other steps: `forward` and `half` fuse them, and `backward` records the way back, which `lrp` and `ig`
complete. A value in a graph is its name, a string, so comments give the shapes, by these axes:

    rows       the passages of one call
    tokens     the tokens of all rows, end to end
    lanes      the sequences that attention sees. Each holds one row or several
    lane       the slots of one lane. A slot holds a token, or is empty
    width      the size of a token's vector, which is heads * head_size
    inner      the size of a token's vector inside the feed-forward part

The names of a layer's weights start with its number: `query`, `key` and `value`; `mix`, which mixes the heads; and `up`
and `down`, the feed-forward part.
"""
