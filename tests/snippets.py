"""HLO text for the tests of fusion and of the CPU's kernels. A snippet's last line is its root."""

from gpu_kernels import REDUCERS

import egxla

PLAIN = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
ARGMAX = """argmax {
  a = f32[] parameter(0)
  i = s32[] parameter(1)
  b = f32[] parameter(2)
  j = s32[] parameter(3)
  larger = pred[] compare(a, b), direction=GT
  tied = pred[] compare(a, b), direction=EQ
  first = s32[] minimum(i, j)
  winner = s32[] select(larger, i, j)
  at = s32[] select(tied, first, winner)
  best = f32[] maximum(a, b)
  ROOT both = (f32[], s32[]) tuple(best, at)
}"""


def module(body):
    return egxla.parse(f"HloModule m\n{REDUCERS}{ARGMAX}\nENTRY main {{\n{body}\n}}")


def softmax(dims, x="x", result="y", over=None):
    """Lines that define `result` as the softmax of `x` along the last dimension, or along `over`."""
    over = len(dims) - 1 if over is None else over
    kept = [dim for dim in range(len(dims)) if dim != over]
    whole, rows = f"f32{list(dims)}", f"f32{[dims[dim] for dim in kept]}"
    spread = "dimensions={" + ",".join(map(str, kept)) + "}"
    return f"""
    lowest = f32[] constant(-inf)
    top = {rows} reduce({x}, lowest), dimensions={{{over}}}, to_apply=maximum_f32
    tops = {whole} broadcast(top), {spread}
    shifted = {whole} subtract({x}, tops)
    e = {whole} exponential(shifted)
    nothing = f32[] constant(0)
    total = {rows} reduce(e, nothing), dimensions={{{over}}}, to_apply=add_f32
    totals = {whole} broadcast(total), {spread}
    {result} = {whole} divide(e, totals)"""


def layer_norm(rows, width):
    whole, each = f"f32[{rows},{width}]", f"f32[{rows}]"
    return f"""
    x = {whole} parameter(0)
    gain = f32[{width}] parameter(1)
    zero = f32[] constant(0)
    count = f32[] constant({width})
    counts = {each} broadcast(count), dimensions={{}}
    total = {each} reduce(x, zero), dimensions={{1}}, to_apply=add_f32
    mean = {each} divide(total, counts)
    means = {whole} broadcast(mean), dimensions={{0}}
    centred = {whole} subtract(x, means)
    squares = {whole} multiply(centred, centred)
    spread = {each} reduce(squares, zero), dimensions={{1}}, to_apply=add_f32
    variance = {each} divide(spread, counts)
    scale = {each} rsqrt(variance)
    scales = {whole} broadcast(scale), dimensions={{0}}
    normal = {whole} multiply(centred, scales)
    gains = {whole} broadcast(gain), dimensions={{1}}
    y = {whole} multiply(normal, gains)"""


def attention(tokens, heads, width):
    """As JAX writes it: the second product is dot(v, probabilities), with its rows last."""
    qkv, scores = f"f32[{tokens},{heads},{width}]", (heads, tokens, tokens)
    heads_of = "lhs_batch_dims={1}, rhs_batch_dims"
    return f"""
    q = {qkv} parameter(0)
    k = {qkv} parameter(1)
    v = {qkv} parameter(2)
    s = f32{list(scores)} dot(q, k), {heads_of}={{1}}, lhs_contracting_dims={{2}}, rhs_contracting_dims={{2}}
    {softmax(scores, "s", "p")}
    o = f32[{heads},{width},{tokens}] dot(v, p), {heads_of}={{0}},
        lhs_contracting_dims={{0}}, rhs_contracting_dims={{2}}
    y = {qkv} transpose(o), dimensions={{2,0,1}}"""


def dense(m, k, n, t="f32"):
    """A product, a bias and a tanh."""
    return f"""
    x = {t}[{m},{k}] parameter(0)
    w = {t}[{k},{n}] parameter(1)
    b = {t}[{n}] parameter(2)
    d = {t}[{m},{n}] dot(x, w), {PLAIN}
    bs = {t}[{m},{n}] broadcast(b), dimensions={{1}}
    sum = {t}[{m},{n}] add(d, bs)
    y = {t}[{m},{n}] tanh(sum)"""
