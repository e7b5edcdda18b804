"""`temper import` on small models that each show one thing."""

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper
from onnx_models import declared, function, graph, imported, model, node, refusal, weights

LINEAR = {"w": weights(8, 16), "b": weights(16)}
DENSE = "dense 6x8 8x16 16 transpose_b=false"


def linear(*after, outputs=("y",), **inputs):
    nodes = ["p = MatMul(x, w)", "q = Add(b, p)", *after]
    return model(nodes, {"x": [2, 3, 8], **inputs}, LINEAR | {"flat": [6, 16]}, outputs)


CALLS = {
    "bias and elementwise ops are fused": (
        linear("r = Relu(q)", "y = Sub(z, r)", z=[2, 3, 16]),
        [f"{DENSE} then relu then sub 6x16 _"],
    ),
    "through views": (
        linear("r = Reshape(q, flat)", "s = Dropout(r)", "y = Mul(s, z)", z=[6, 1]),
        [f"{DENSE} then mul 6x1"],
    ),
    "not an operand that rows only partly repeat": (
        linear("y = Add(q, z)", z=[3, 16]),
        [DENSE, "add 2x3x16 3x16"],
    ),
    "not a result with two readers": (
        linear("r = Tanh(q)", "y = Mul(q, r)"),
        [DENSE, "tanh 2x3x16 then mul 2x3x16"],
    ),
    "not a result that is an output": (linear("y = Relu(q)", outputs=["q", "y"]), [DENSE, "relu 2x3x16"]),
    "not a result that grows": (linear("y = Add(q, z)", z=[5, 2, 3, 16]), [DENSE, "add 2x3x16 5x2x3x16"]),
    "Shape is no reader": (
        linear("s = Shape(q)", "r = Relu(q)", "y = Reshape(r, s)"),
        [f"{DENSE} then relu"],
    ),
    "nodes out of order": (model(["y = Relu(z)", "z = Neg(x)"], {"x": [4]}), ["neg 4 then relu"]),
    "a chain ends at its limit": (
        model([f"t{i + 1} = Neg(t{i})" for i in range(17)], {"t0": [4]}, outputs=["t17"]),
        ["neg 4" + " then neg" * 15, "neg 4"],
    ),
    "Gemm": (
        model(
            [node("y = Gemm(x, w, b)", transA=1, transB=1, alpha=0.1)],
            {"x": [8, 6]},
            {"w": weights(16, 8), "b": weights(1, 16)},
        ),
        ["dense 8x6 16x8 16 alpha=0.1 transpose_a=true"],
    ),
    "Gemm 29 takes any rank": (
        model(
            ["p = Gemm(x, w, b)", node("y = Gemm(p, v)", transA=1)],
            {"x": [2, 3, 8]},
            LINEAR | {"v": weights(3, 5)},
            opset=29,
        ),
        [DENSE, "batch_matmul 2x3x16 3x5 transpose_a=true transpose_b=false"],
    ),
    "Gemm of two inputs": (
        model(["y = Gemm(x, z)"], {"x": [6, 8], "z": [8, 16]}),
        ["dense 6x8 8x16 transpose_b=false weights=dynamic"],
    ),
    "a product takes in a transpose": (
        model(
            [node("t = Transpose(k)", perm=[0, 2, 1]), "y = MatMul(q, t)"], {"q": [2, 3, 8], "k": [2, 5, 8]}
        ),
        ["batch_matmul 2x3x8 2x5x8"],
    ),
    "a transposed weight is constant": (
        model(["t = Transpose(w)", "y = MatMul(x, t)"], {"x": [3, 16]}, LINEAR),
        ["dense 3x16 8x16"],
    ),
    "a vector is a row": (
        model(["p = MatMul(x, w)", "y = Softmax(p)"], {"x": [8]}, LINEAR),
        ["dense 1x8 8x16 transpose_b=false", "softmax 16"],
    ),
    "weights from ConstantOfShape": (
        model(["w = ConstantOfShape(s)", "y = MatMul(x, w)"], {"x": [1, 70000]}, {"s": [70000, 90000]}),
        ["dense 1x70000 70000x90000 transpose_b=false"],
    ),
    "weights as inputs": (
        model(
            ["p = MatMul(x, fc.weight)", "y = MatMul(p, z)"], {"x": [6, 8], "fc.weight": [8, 4], "z": [4, 2]}
        ),
        ["dense 6x8 8x4 transpose_b=false", "batch_matmul 6x4 4x2 transpose_b=false"],
    ),
    "softmax 1": (model(["y = Softmax(x)"], {"x": [2, 3, 4]}, opset=12), ["softmax 2x12"]),
    "softmax 1 keeps its shape": (
        model([node("s = LogSoftmax(x)", axis=0), "y = Softmax(s)"], {"x": [2, 3, 4]}, opset=9),
        ["log_softmax 1x24", "softmax 2x12"],
    ),
    "softmax 13": (
        model([node("y = Softmax(x)", axis=1)], {"x": [2, 3, 4]}, opset=13),
        ["softmax 2x3x4 axis=1"],
    ),
    "inputs become attributes": (
        model(
            ["r = ReduceMean(x, axes)", "y = Clip(r, , top)"],
            {"x": [2, 3, 4]},
            {"axes": [-1], "top": np.float32(0.1)},
            opset=18,
        ),
        ["reduce_mean 2x3x4 axes=2 then clip max=0.1"],
    ),
    "a Split whose parts are all copied": (
        model([node("y, z = Split(x)", axis=1, num_outputs=2)], {"x": [2, 5]}, outputs=["y", "z"], opset=18),
        ["split 2x5 axis=1 num_outputs=2"],
    ),
    "a Split is slices where they fuse": (
        model(
            [node("a, z = Split(x)", axis=1, num_outputs=2), "y = Relu(a)"],
            {"x": [2, 5]},
            outputs=["y", "z"],
            opset=18,
        ),
        ["slice 2x5 axes=1 ends=5 starts=3", "slice 2x5 axes=1 ends=3 starts=0 then relu"],
    ),
    "outputs that nothing reads are dropped": (
        model(
            [
                node("m, where = MaxPool(x)", kernel_shape=[2], storage_order=1),
                "y, mean, scale = LayerNormalization(m, s)",
            ],
            {"x": [1, 2, 5], "s": [4]},
            outputs=["y", "mean"],
        ),
        ["max_pool 1x2x5 kernel_shape=2", "layer_normalization 1x2x4 4 outputs=2"],
    ),
    "what moves nothing is no call": (
        model(["t = Transpose(x)", node("c = Cast(t)", to=TensorProto.FLOAT), "y = Relu(c)"], {"x": [1, 5]}),
        ["relu 5x1"],
    ),
    "shape arithmetic": (
        model(
            [
                *("s = Shape(x)", "n = Gather(s, one)", "r = Range(one, n, one)", "p = ReduceProd(r)"),
                *(node("c = Concat(p, open)", axis=0), "e = Equal(c, open)", "t = Where(e, one, c)"),
                *("k = ConstantOfShape(t)", "y = Add(x, k)"),
            ],
            {"x": [1, 5]},
            {"one": 1, "open": [-1]},
        ),
        ["add 1x5 24x1"],
    ),
}


@pytest.mark.parametrize("case", CALLS)
def test_calls(temper, case):
    source, expected = CALLS[case]
    found = imported(temper, source)
    assert list(found.calls.elements()) == expected
    assert not found.left_out


def test_fused_chains_match_the_reference(temper):
    for case in ["bias and elementwise ops are fused", "through views", "softmax 1", "Gemm"]:
        onnx.save(CALLS[case][0], "model.onnx")
        temper("verify", "model.onnx", "--samples", "0", "--no-extern")


def test_shapes_pass_through_what_is_left_out(temper):
    nodes = [
        node("c = DeformConv(x, w)", strides=[2, 2], pads=[1, 1, 1, 1]),
        node("n = BatchNormalization(c, s, s, s, s)", training_mode=1),
        node("d = Cast(n)", to=TensorProto.DOUBLE),
        "e = Exp(d)",
        node("f = Cast(e)", to=TensorProto.FLOAT),
        node("p = MaxPool(f)", kernel_shape=[2, 2]),
        "m, where = Dropout(p)",
        node("u = Relu(m)", novel=1),
        "y = Tanh(u)",
    ]
    constants = {"w": weights(4, 3, 3, 3), "s": weights(4)}
    found = imported(temper, model(nodes, {"x": [1, 3, 9, 9]}, constants, ["y", "where"]))
    assert found.calls == {"max_pool 1x4x5x5 kernel_shape=2,2": 1, "tanh 1x4x4x4": 1}
    assert found.left_out == {
        "DeformConv": 1,
        "BatchNormalization": 1,
        "Cast": 2,
        "Exp": 1,
        "Dropout": 1,
        "Relu": 1,
    }
    for reason in [
        "no such op",
        "a dtype that temper lacks",
        "only its first output",
        "no attribute novel",
        "training mode",
    ]:
        assert reason in found.summary


def test_an_unknown_op_hides_shapes_until_the_model_declares_one(temper):
    source = model(["a = acme.Magic(x)", "b = Relu(a)", "y = Tanh(b)"], {"x": ["n"]})
    source.graph.value_info.append(declared("b", ["n", "2*n + 1"]))
    found = imported(temper, source, "n=3")
    assert found.calls == {"tanh 3x7": 1}
    assert "left out 1 Relu: its shapes are unknown after acme.Magic" in found.summary


def test_functions_are_inlined_with_their_attributes_and_opsets(temper):
    leaky = node("b = LeakyRelu(a)")
    leaky.attribute.add(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT)
    inner = function("Leaky", ["a"], ["b"], [leaky])
    outer = function(
        "Block", ["a"], ["b"], ["x = Softmax(a)", node("b = local.Leaky(x)", slope=0.5)], opset=11
    )
    nodes = ["a = local.Block(x)", "b = local.Leaky(a)", "y = Softmax(b)"]
    found = imported(temper, model(nodes, {"x": [2, 3, 4]}, functions=[inner, outer]))
    assert list(found.calls) == ["softmax 2x12 then leaky_relu alpha=0.5 then leaky_relu", "softmax 2x3x4"]
    assert found.nodes() == 4


def branching(*condition):
    branches = {"then_branch": graph(["y = Relu(e)"]), "else_branch": graph(["y = Tanh(e)"])}
    nodes = ["e = Exp(x)", *condition, node("z = If(c)", **branches), "y = Neg(e)"]
    inputs = [declared("x", ["n"]), declared("flag", [], TensorProto.BOOL)]
    return model(nodes, inputs, {"one": 1}, ["y", "z"])


def test_if_takes_its_branch_where_shapes_decide(temper):
    found = imported(temper, branching("n = Size(x)", "c = Equal(n, one)"), "n=1,2")
    assert set(found.calls) == {"exp 1", "relu 1", "neg 1", "exp 2", "tanh 2", "neg 2"}


def test_an_undecided_if_is_left_out_and_still_reads_its_inputs(temper):
    found = imported(temper, branching("c = Identity(flag)"), "n=2")
    assert set(found.calls) == {"exp 2", "neg 2"}
    assert found.left_out == {"If": 1, "Relu": 1, "Tanh": 1}


def test_external_data_is_read_only_for_shapes(temper, tmp_path):
    source = linear("r = Reshape(q, flat)", "y = Softmax(r)")
    onnx.save(source, "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    assert list(imported(temper, "m.onnx").calls) == [DENSE, "softmax 6x16"]
    (tmp_path / "m.data").write_bytes(bytes(8))
    assert "'m.data' is cut short" in refusal(temper, "m.onnx")
    (tmp_path / "m.data").unlink()
    found = imported(temper, "m.onnx")
    assert list(found.calls) == [DENSE]
    assert "Reshape: it needs numbers from 'm.data', which is missing" in found.summary
    source.graph.initializer[-1].external_data[0].value = "../m.data"
    assert "outside the model's folder" in refusal(temper, source)


CACHED = model(
    [node("k = Concat(cache, x)", axis=1), "y = Add(k, mask)"],
    {"cache": ["batch", "past"], "x": ["batch", "length"], "mask": ["total"]},
)


def test_dims_take_lists_and_sums(temper):
    found = imported(temper, CACHED, "total=past + length", "batch=2,4", "past=0,7..8", "length=1")
    assert list(found.calls) == [
        f"concat {batch}x{past} {batch}x1 axis=1 then add {past + 1}"
        for batch in (2, 4)
        for past in (0, 7, 8)
    ]


def tuned_counts(temper, source, *dims):
    onnx.save(source, "m.onnx")
    report = temper.json("tune", "m.onnx", *(f"--dim={dim}" for dim in dims), "--budget", "0.1s")
    return {row["workload"]: row["count"] for row in report["workloads"]}


def test_tune_picks_sizes_from_long_ranges_and_weighs_them_alike(temper):
    source = model(["y = Relu(x)"], {"x": ["rows", 1024]})
    counts = tuned_counts(temper, source, "rows=77,78,1..100")
    assert set(counts) == {f"relu {rows}x1024" for rows in (77, 78, 1, 2, 4, 8, 16, 32, 64, 100)}
    assert counts["relu 100x1024"] == 1
    assert counts["relu 4x1024"] > 20
    assert tuned_counts(temper, source, "rows=3..18") == {f"relu {rows}x1024": 1 for rows in range(3, 19)}
    assert len(imported(temper, source, "rows=1..100").calls) == 100
    assert "N may be a range such as 1..512" in temper("tune", "m.onnx", status=2).stderr


def test_tune_takes_ranges_past_the_limit_and_passes_over_sizes_that_cannot_run(temper):
    source = model(["y = Add(x, z)"], {"x": ["a"], "z": ["b"]})
    ladder = (4, 16, 64, 256, 1024, 4096)
    assert set(tuned_counts(temper, source, "a=4..4096", "b=4..4096")) == {f"add {n} {n}" for n in ladder}
    assert "at a=2, b=101" in temper("tune", "m.onnx", "--dim=a=2..100", "--dim=b=101", status=2).stderr


def test_dims_in_the_model_may_be_sums_or_have_no_name(temper):
    source = model(["y = Add(x, z)"], {"x": [None, "a + b"], "z": [-1, 1]})
    assert "--dim x.0=N --dim a=N --dim b=N --dim z.0=N" in refusal(temper, source)
    assert list(imported(temper, source, "x.0=2", "a=3", "b=4", "z.0=x.0").calls) == ["add 2x7 2x1"]
    assert list(imported(temper, source, "x.0=2", "a + b=5", "z.0=1").calls) == ["add 2x5 1x1"]


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        ("past=1", "3 dimensions have no value; add --dim batch=N --dim length=N --dim total=N"),
        ("bacth=1", "unknown dimension 'bacth'; did you mean 'batch'?"),
        ("batch=1 batch=2", "given twice"),
        ("batch", "NAME=VALUE"),
        ("batch=-1", "sizes from 0 up"),
        ("batch=1 past=total length=1 total=past+length", "in a circle"),
        ("batch=1..100 past=1..100 length=1 total=1", "limit of 4096"),
        ("batch=1 past=3 length=1 total=9", "at batch=1, length=1, past=3, total=9: Add 'y': add: a is 1x4"),
        ("batch=4000000000 past=4000000000 length=1 total=1", "overflows"),
    ],
)
def test_bad_dims(temper, dims, message):
    assert message in refusal(temper, CACHED, *dims.split())


def test_a_dim_that_the_model_lacks_multiplies_no_count(temper):
    dims = ["batch=1", "past=3", "length=1", "total=4"]
    assert imported(temper, CACHED, *dims, "other=1,2").calls == imported(temper, CACHED, *dims).calls


DOUBLING = [
    function(f"F{i}", ["a"], ["c"], [f"b = local.F{i + 1}(a)", f"c = local.F{i + 1}(b)"]) for i in range(40)
] + [function("F40", ["a"], ["a"], [])]
BAD_MODELS = {
    "waits for a cycle": model(["z = Add(x, y)", "y = Relu(z)"], {"x": [4]}),
    "two nodes write 'y'": model(["y = Neg(x)", "y = Relu(x)"], {"x": [4]}),
    "'z' is read, but nothing defines it": model(["y = Relu(z)"], {"x": [4]}),
    "can't be given the shape [3,-1]": model(["y = Reshape(x, s)"], {"x": [4]}, {"s": [3, -1]}),
    "MatMul 'y': 4 can't be multiplied by 8x16": model(["y = MatMul(x, w)"], {"x": [4]}, LINEAR),
    "with a size below 0": model(["y = ConstantOfShape(s)"], [], {"s": [-2]}),
    "nest deeper than the limit": model(
        ["y = local.F(x)"], {"x": [4]}, functions=[function("F", ["x"], ["y"], ["y = local.F(x)"])]
    ),
    "limit of 200000 nodes": model(["y = local.F0(x)"], {"x": [4]}, functions=DOUBLING),
}


@pytest.mark.parametrize("message", BAD_MODELS)
def test_bad_models(temper, message):
    assert message in refusal(temper, BAD_MODELS[message])


def test_folding_has_limits(temper):
    deep = [f"n{i + 1} = Neg(n{i})" for i in range(300)] + ["a = Expand(x, n300)"]
    large = ["r = Range(one, many, one)", "m = ReduceMin(r)", "b = Expand(x, m)", "y = Relu(x)"]
    found = imported(temper, model(deep + large, {"x": [1]}, {"n0": [2], "one": 1, "many": 10**12}))
    assert "left out 2 Expand: it depends on a constant past the limits on folding" in found.summary


def test_numbers_are_read_in_each_encoding(temper):
    source = model(["a = Clip(x, low, high)", "y = Slice(a, starts, ends)"], [declared("x", [9], 10)])
    source.graph.initializer.extend(
        [
            helper.make_tensor("low", TensorProto.FLOAT16, [], [-1.5]),
            helper.make_tensor("high", TensorProto.FLOAT, [], [2.5]),
            helper.make_tensor("starts", TensorProto.INT32, [1], [-4]),
            helper.make_tensor("ends", TensorProto.INT64, [1], [2**63 - 1]),
        ]
    )
    assert list(imported(temper, source).calls) == ["clip 9:f16 max=2.5 min=-1.5 then slice ends=9 starts=5"]


def test_files_that_are_cut_short_or_wrong(temper, tmp_path):
    whole = linear("y = Relu(q)").SerializeToString()
    cases = [
        (whole[:length], "cut short") for length in [1, 2, 3, *range(20, len(whole), 97), len(whole) - 6]
    ]
    cases += [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"PK\3\4" + bytes(40), "zip archive"),
        (b"<html>Not found</html>", "not an ONNX model"),
        (whole.replace(b"\x22\x04Relu", b"\x22\x44Relu"), "damaged"),
    ]
    for contents, cause in cases:
        (tmp_path / "bad.onnx").write_bytes(contents)
        message = refusal(temper, "bad.onnx")
        assert "bad.onnx" in message
        assert cause in message
