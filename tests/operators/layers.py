"""Programs as models have them, at the sizes that take the kernels for large work. Each draws its own variant."""
import numpy as np

from reference import FUNCTIONS, log_softmax, standard

LAYERS = []


def layer(build):
    LAYERS.append(build)


class Calls:
    """Has each operator that the layers need as a method, which adds a call to a program."""
    MEANINGS = {
        **FUNCTIONS, "add": np.add, "tanh": np.tanh, "reshape": np.reshape, "transpose": np.transpose, "flip": np.flip, "concat": np.concatenate,
        "sum": np.sum, "max": np.max, "argmax": np.argmax, "cumsum": np.cumsum, "where": np.where, "cast": lambda x, dtype: x,
        "slice": lambda x, axis, start, stop: np.take(x, range(start, stop), axis),
        "matmul": lambda a, b, options={}: a @ (b.swapaxes(-1, -2) if options.get("transpose_b") else b),
        "softmax": lambda x, axis: np.exp(log_softmax(x, axis)), "log_softmax": log_softmax,
        "layer_norm": lambda x, w, b: standard(x, 1e-5) * w + b, "rms_norm": lambda x, w: standard(x, 1e-5, False) * w,
    }

    def __init__(self, program):
        self.program = program

    def __getattr__(self, name):
        def call(*args, dtype=None, meaning=None):
            first = next(v for v in (args[0] if name == "concat" else args[name == "where":]) if hasattr(v, "dtype"))
            return self.program.add(name, list(args), meaning or self.MEANINGS[name], dtype or first.dtype)[0]
        return call


def floats(p):
    return p.choice(["f32", "f32", "f16", "f16", "bf16"])


def matrices(p, o, dtype, shape):
    """A value of a shape: in memory, transposed, part of a larger one, or computed."""
    rank, how = len(shape), p.choice(["plain", "plain", "transposed", "columns", "rows", "heads", "computed", "flipped"])
    if how == "transposed":
        return o.transpose(p.new(dtype, shape[:-2] + shape[:-3:-1]), [*range(rank - 2), rank - 1, rank - 2])
    if how in ("columns", "rows"):
        axis, start = rank - 1 - (how == "rows"), p.choice([0, 0, 3, 16])
        whole = p.new(dtype, [n + 24 * (a == axis) for a, n in enumerate(shape)])
        if dtype[0] in "fb":  # what lies beside the part must do no harm
            beside = np.moveaxis(whole.data, axis, 0)
            beside[:start] = beside[start + shape[axis]:] = np.nan
        return o.slice(whole, axis, start, start + shape[axis])
    if how == "heads" and rank > 2:
        order = [*range(rank - 3), rank - 2, rank - 3, rank - 1]
        return o.transpose(p.new(dtype, [shape[a] for a in order]), order)
    x = p.new(dtype, shape)
    return o.neg(x) if how == "computed" else o.flip(x, -1) if how == "flipped" else x


def finish(p, o, y):
    """Goes on with a result as the end of a layer does."""
    for _ in range(p.randint(0, 3)):
        shape = p.choice([y.shape, y.shape[-1:], y.shape[-2:-1] + [1], y.shape[-2:], [1]])
        y = p.choice([
            lambda: o.add(y, p.new(y.dtype, shape)), lambda: o.relu(o.sub(y, p.new(y.dtype, shape))), lambda: o.mul(y, 2),
            lambda: o.where(p.new("bool", shape), y, 1), lambda: o.add(y, matrices(p, o, y.dtype, y.shape)), lambda: o.cast(y, "f32", dtype="f32"),
        ])()


def product(p, o, batch, m, n, k, dtype):
    a, b = matrices(p, o, dtype, batch + [m, k]), matrices(p, o, dtype, p.choice([[], batch, batch[1:], batch[:1] + [1] * len(batch[1:])]) + [k, n])
    finish(p, o, o.matmul(a, b, dtype="i32" if dtype == "i8" else dtype))


@layer
def large_product(p, o):
    batch = p.choice([[], [], [3], [2, 2]])
    m, n, k = p.choice([(130, 150, 128), (20, 600, 200), (700, 24, 130), (128, 128, 131)])
    product(p, o, batch, m, n, k, p.choice([floats(p), floats(p), "i8", "i32"]))


@layer
def thin_product(p, o):
    sides = p.sample([p.randint(1, 4), p.choice([520, 701])], 2)
    product(p, o, p.choice([[], [2]]), *sides, p.choice([512, 517]), floats(p))


@layer
def deep_product(p, o):
    m, n, k = p.choice([(32, 24, 3000), (17, 20, 9000), (40, 33, 4096), (1, 2, 140000)])
    product(p, o, [], m, n, k, p.choice(["f32", "f16", "i32"]))


@layer
def thin_and_deep_product(p, o):
    m, n, k = p.choice([(2, 11, 14336), (1, 50, 9001), (10, 20, 8200), (30, 3, 40000), (4, 5, 70001), (1, 1, 300002)])
    product(p, o, p.choice([[], [], [2]]), m, n, k, p.choice(["f32", "f32", "f16", "i32", "f64"]))


@layer
def narrower_weights(p, o):
    a, w = p.new("f32", [p.choice([1, 3, 30, 70]), 256]), p.new(p.choice(["f16", "i8"]), [400, 256])
    finish(p, o, o.matmul(a, p.choice([lambda: w, lambda: o.mul(o.cast(w, "f32", dtype="f32"), p.new("f32", [400, 1]))])(), {"transpose_b": True}))


@layer
def siblings(p, o):
    dtype, rows, turned = floats(p), p.choice([1, 3, 70]), p.random() < 0.5
    x, constant = p.new(dtype, [rows, 192]), p.random() < 0.5
    for n in p.choice([(64, 64, 64), (128, 32, 32), (50, 70), (192, 192, 256)]):
        y = o.matmul(x, p.new(dtype, [n, 192] if turned else [192, n], constant=constant), {"transpose_b": turned})
        if p.random() < 0.7:
            y = o.add(y, p.new(dtype, [n], constant=constant))
        finish(p, o, y)


@layer
def long_lines(p, o):
    dtype, rows, length = floats(p), p.randint(1, 2), p.choice([131072, 135001, 20000])
    x = o.mul(matrices(p, o, dtype, [rows, length]), 0.5)
    finish(p, o, p.choice([
        lambda: o.softmax(x, 1), lambda: o.log_softmax(x, 1), lambda: o.rms_norm(x, p.new(dtype, [length])),
        lambda: o.layer_norm(x, p.new(dtype, [length]), p.new(dtype, [length])), lambda: o.cumsum(x, 1),
        lambda: o.reshape(o.argmax(x, 1, dtype="i32"), [1, rows]), lambda: o.reshape(o.sum(x, 1), [rows, 1]),
    ])())


@layer
def reduction_across(p, o):
    x = matrices(p, o, floats(p), p.sample([3, 40, 600], 3))
    finish(p, o, p.choice([o.sum, o.max, o.softmax, o.cumsum])(x, p.randrange(3)))


def attend(q, k, v, options):
    k, v = [np.repeat(x, q.shape[1] // k.shape[1], 1) for x in (k, v)]
    scores = np.where(options.get("mask", True), q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3]), -np.inf)
    if options.get("causal"):
        scores = np.where(np.tri(*scores.shape[2:]), scores, -np.inf)
    return np.nan_to_num(np.exp(log_softmax(scores, -1))) @ v


@layer
def attention(p, o):
    dtype, size, (heads, fewer) = floats(p), p.choice([16, 24, 64, 72]), p.choice([(2, 2), (4, 2), (3, 1)])
    batch, queries, keys = p.choice([(1, 1, 1500), (1, 3, 1024), (2, 70, 70), (1, 128, 192), (2, 1, 100)])
    q, k, v = [matrices(p, o, dtype, [batch, h, n, size]) for h, n in ((heads, queries), (fewer, keys), (fewer, keys))]
    options = p.options(causal=p.random() < 0.5, mask=p.new("bool", p.choice([[batch, 1, 1, keys], [queries, keys]])))
    finish(p, o, o.attention(q, k, v, options, meaning=attend))


@layer
def attention_with_joined_heads(p, o):
    dtype, (batch, queries, keys), size = floats(p), p.choice([(2, 70, 70), (1, 20, 1100)]), p.choice([16, 96])
    q, k, v = [matrices(p, o, dtype, [batch, 3, n, size]) for n in (queries, keys, keys)]
    y = o.transpose(o.attention(q, k, v, {}, meaning=attend), [0, 2, 1, 3])
    finish(p, o, o.matmul(o.reshape(y, [batch, queries, 3 * size]), p.new(dtype, [3 * size, 40])))


@layer
def attention_by_hand(p, o):
    dtype, batch, length, size = floats(p), p.choice([[], [2], [2, 3]]), p.choice([20, 64, 100]), p.choice([16, 20, 32])
    q, k, v = [matrices(p, o, dtype, batch + [length, size]) for _ in range(3)]
    scores = o.matmul(q, k, {"transpose_b": True})
    scores = p.choice([lambda: o.mul(scores, 0.125), lambda: o.div(scores, 8), lambda: o.mul(0.25, scores)])()
    seen = p.given(np.tri(length), "bool")
    scores = p.choice([lambda: scores, lambda: o.add(scores, p.new(dtype, [length])), lambda: o.where(seen, scores, -30000)])()
    finish(p, o, o.matmul(o.softmax(scores, -1), v))


def convolve(p, o, dtype, channels, out, side):
    def meaning(x, w, options):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
        return np.einsum("bchwij,ocij->bohw", windows, w, optimize=True) + options["bias"][:, None, None]

    x, w = p.new(dtype, [2, channels, side, side]), p.new(dtype, [out, channels, 3, 3])
    finish(p, o, o.conv(x, w, {"padding": 1, "bias": p.new(dtype, [out])}, meaning=meaning))


@layer
def convolution(p, o):
    convolve(p, o, floats(p), p.choice([3, 16]), p.choice([24, 70]), p.choice([32, 45]))


@layer
def convolution_to_few_channels(p, o):
    convolve(p, o, p.choice(["f16", "bf16"]), p.choice([120, 128]), p.choice([1, 3]), p.choice([61, 64]))


@layer
def movements(p, o):
    dtype, shape = floats(p), p.choice([[150, 132], [3, 70, 100], [131, 129]])
    parts = [matrices(p, o, dtype, shape) for _ in range(p.choice([1, 2, 3, 5]))]
    finish(p, o, o.concat(parts, p.randrange(len(shape))))
