"""Under the override, a seed gives stock's bits, and leaves the generator as stock does."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from differential import assert_same_program
from oracles import FLOATS
from support import IS_OLD_TORCH, bits, random_shape, random_view, run_code, run_measured, takes
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

import torch_ext
from torch_ext._override import TAKEN, tally

NAMES = "uniform,normal,exponential,random,bernoulli,randperm,multinomial"
WHOLE = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
OTHER_NUMBERS = "stock draws other numbers"


def outcome(call, only, prepare):
    torch.manual_seed(7)
    with torch_ext.override([]):
        prepare()
    with torch_ext.override(only):
        results = tree_leaves(call())
    seen = [(y.dtype, y.shape, y.stride(), bits(y.detach()).tobytes()) for y in results]
    return seen, bits(torch.get_rng_state()).tobytes()


def assert_as_stock(call, name, prepare=lambda: None, only=NAMES):
    """The takeover of that name must have taken every call that it saw."""
    stock, before = outcome(call, [], prepare), tally()
    is_same = outcome(call, only, prepare) == stock  # Pytest would take minutes to compare them.
    assert is_same
    outcomes = {outcome for seen, outcome in tally() - before if seen == name}
    may_differ = IS_OLD_TORCH and name in ("uniform", "normal")  # In the half types.
    assert outcomes
    assert outcomes <= ({TAKEN, OTHER_NUMBERS} if may_differ else {TAKEN})


def blank(shape, dtype, seed):
    return random_view(random.Random(seed), shape, lambda s: torch.zeros(s, dtype=dtype), False)


def draw_refill(rng, name, shape):
    """A dtype, and the arguments of the method."""
    if name == "uniform":
        bounds = [(0, 1), (-0.1, 0.1), (3, 3), (100, 100.01), (-1e4, 1), (0, 1e-40)]
        return rng.choice([*FLOATS, torch.complex64, torch.complex128]), rng.choice(bounds)
    if name == "normal":
        moments = [(0, 1), (0.3, 0.02), (-0.0, 0), (1e4, 1e-3), (0, 1e-40), (-2, 1e20)]
        return rng.choice([*FLOATS, torch.complex64, torch.complex128]), rng.choice(moments)
    if name == "exponential":
        return rng.choice(FLOATS), [rng.choice([1, 0.37, 1e-6, 1e7])]
    dtype = rng.choice([*FLOATS, *WHOLE, torch.bool])
    if name == "random":
        ranges = [(), (1,), (2,), (0, None)] + [(3, 127), (100,)] * (dtype != torch.bool)
        if dtype.itemsize >= 4 and dtype != torch.float32:
            ranges += [(-(2**27), 2**27 - 1), (-(2**27), 2**27), (-(2**31), None), (2**31,)]
        if dtype == torch.int64:
            ranges += [(-(2**63), None), (-(2**63), 2**63 - 1), (-5, 10**12), (2**63 - 1,)]
        return dtype, rng.choice(ranges)
    broadcast = [rng.choice([size, size, 1]) for size in shape][rng.randint(0, 1) :]
    chances = random_view(rng, broadcast, lambda s: torch.rand(s).to(rng.choice(FLOATS)))
    return dtype, [rng.choice([0, 1, 0.1, 1e-4, chances, chances, chances, chances.round()])]


@pytest.mark.parametrize("name", ["uniform", "normal", "exponential", "random", "bernoulli"])
def test_any_size_dtype_layout_and_thread_count(name, isa, backend):
    rng = random.Random(name + isa + backend)
    for seed in range(150):
        edge = rng.choice([1, 16, 312, 624, 1024, 2048, 65_536]) + rng.choice([0, 0, 1, -1, 7])
        shape = rng.choice([random_shape(rng, 150_000), [max(edge, 1)], []][: 2 + (seed % 9 == 0)])
        dtype, arguments = draw_refill(rng, name, shape)
        words, normals = rng.choice([0, 1, 623, 624, 1000]), rng.choice([0, 0, 1])
        torch.set_num_threads(rng.choice([1, 2, 3, 7]))

        def call(shape=shape, dtype=dtype, arguments=arguments, seed=seed):
            x = blank(shape, dtype, seed)
            getattr(x, name + "_")(*arguments)
            return x, x if x._base is None else x._base

        assert_as_stock(call, name, lambda w=words, n=normals: (torch.rand(w), torch.randn(n)))


@pytest.mark.parametrize(
    "call",
    [
        lambda: torch.randn(3_000_000),
        lambda: torch.empty(3_000_000, dtype=torch.float64).normal_(0.1, 3),
        lambda: torch.empty(2000, 1001).T.normal_(0.1, 3),
        lambda: torch.empty(2000, 1001, dtype=torch.float64).T.normal_(),
    ],
)
def test_millions_of_normals_have_no_stray_bit(call, isa):
    assert_as_stock(call, "normal")


def test_a_value_near_halfway_between_two_floats_is_rounded_as_stocks(isa):
    """An estimate in float64 could fall on the other side."""
    torch.manual_seed(7)
    for first in torch.empty(200, dtype=torch.float64).exponential_().tolist():
        rate = first / (1 + 2**-24)
        assert_as_stock(lambda rate=rate: torch.empty(200).exponential_(rate), "exponential")
    assert_as_stock(lambda: torch.empty(99, 99).T.normal_(1 + 2**-24, 2**-53), "normal")


def test_a_cached_normal_outlives_other_draws_and_is_used_up_alone():
    def call():
        return torch.randn(1), torch.randn(100), torch.rand(700), torch.randn(1), torch.randn(3)

    assert_as_stock(call, "normal")
    state = torch.Generator().manual_seed(1).get_state()
    assert_as_stock(lambda: torch.randperm(1), "randperm", lambda: torch.set_rng_state(state))


@pytest.mark.parametrize("dtype", FLOATS)
def test_normals_with_tensors_of_parameters(dtype):
    mean, std = torch.randn(70, 1, 9).to(dtype), torch.rand(9, 33).to(dtype).T

    def call():
        out = torch.empty(9, 33, 70, dtype=dtype).permute(2, 1, 0)
        return (
            *(torch.normal(*pair) for pair in ((mean, 0.3), (0.1, std), (mean, std))),
            torch.normal(mean, std, out=out),
            torch.normal(0.1, std, out=std.new_empty(0)),
            torch.distributions.Normal(mean[0, 0, 0], 2).sample([1000]),
        )

    assert_as_stock(call, "normal")


def test_bernoulli_of_itself_and_with_out():
    def call():
        p = torch.rand(300, 41).T
        lazy = p.clone()._lazy_clone()
        return (
            torch.bernoulli(p, out=torch.empty(41, 300).bool()),
            p.bernoulli_(p),
            lazy.bernoulli_(lazy),
        )

    assert_as_stock(call, "bernoulli")


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32])
@pytest.mark.parametrize("n", [1, 2, 33, 625, 1024, 1025, 1026, 2049, 300_001])
def test_permutations(n, dtype, isa):
    assert_as_stock(lambda: torch.randperm(n, dtype=dtype), "randperm")


def test_multinomials(isa, backend):
    rng = random.Random(isa + backend)
    for _ in range(80):
        columns = rng.choice([1, 2, 5, 100, 3000, 70_000])
        shape = [*rng.choice([[], [1], [3], [1 + 150_000 // columns]]), columns]
        dtype, power = rng.choice(FLOATS), rng.choice([1, 1, 0, 9])

        def make(shape, dtype=dtype, power=power):
            return (torch.rand(shape) ** power + 1e-3).to(dtype)

        weights = random_view(rng, shape, make)
        if rng.random() < 0.3:  # Zeros tie, and must never be drawn with replacement.
            weights = weights * (torch.arange(columns) % 3 == 0)
        replacement = rng.random() < 0.5
        many = 140_000 if len(shape) == 1 or shape[0] < 4 else 3
        samples = rng.choice([1, 2, 20, columns, many])
        samples = samples if replacement else min(samples, columns)
        arguments = (weights, samples, replacement)
        assert_as_stock(lambda a=arguments: torch.multinomial(*a), "multinomial", only="all")


def test_ties_in_a_multinomial_fall_as_stocks_by_default():
    """Stock's own kernel would call our topk, which chooses otherwise."""
    weights = torch.rand(8, 50_000).bfloat16()
    assert_as_stock(lambda: weights.multinomial(2000), "multinomial", only=None)


def test_a_generator_of_ones_own_leaves_the_default_alone():
    def call():
        own = {"generator": torch.Generator().manual_seed(2**40 + 3)}
        p = torch.rand(50_000, **own)
        return (
            *(torch.randn(999, **own), torch.randint(9, [999], **own), torch.randperm(999, **own)),
            *(p.bernoulli(**own), p.multinomial(9, **own), p.multinomial(999, True, **own)),
            *(p.exponential_(**own), own["generator"].get_state()),
        )

    with takes(*NAMES.split(",")):
        assert_as_stock(call, "multinomial")


def test_a_state_that_no_seed_gives_is_left_to_stock():
    torch.rand(100)
    state = torch.get_rng_state()
    state[8:12].view(torch.int32).fill_(9)  # The words that are left before the next twist.
    with takes():
        ours, stock = (
            outcome(lambda: torch.rand(5000), only, lambda: torch.set_rng_state(state))
            for only in (NAMES, [])
        )
    assert ours == stock


def test_denormals_are_flushed_on_every_thread(backend):
    if not torch.set_flush_denormal(True):
        pytest.skip("This CPU cannot flush denormals")
    try:
        assert_as_stock(lambda: torch.empty(300_000).uniform_(0, 1e-37), "uniform")
        assert_as_stock(lambda: torch.empty(300_000).normal_(0, 2e-38), "normal")
    finally:
        torch.set_flush_denormal(False)


def test_threads_that_share_a_generator_each_get_a_stretch_of_its_stream(backend):
    want = {torch.rand(200_000)[-3:].numpy().tobytes() for _ in range(40)}
    end, together = torch.get_rng_state(), threading.Barrier(4, timeout=300)

    def work(_):
        together.wait()
        return [torch.rand(200_000)[-3:].numpy().tobytes() for _ in range(10)]

    torch.manual_seed(0)
    with torch_ext.override("uniform"), takes("uniform"), ThreadPoolExecutor(4) as pool:
        assert set().union(*pool.map(work, range(4))) == want
    assert torch.equal(torch.get_rng_state(), end)


def test_a_seeded_training_run_ends_on_the_same_weights():
    def train():
        layer = torch.nn.TransformerEncoderLayer(32, 4, 64, dropout=0.2, batch_first=True)
        torch.nn.init.trunc_normal_(layer.linear1.weight, std=0.1)
        data = torch.utils.data.DataLoader(torch.randn(96, 20, 32), 16, shuffle=True)
        optimiser = torch.optim.AdamW(layer.parameters())
        for _ in range(2):
            for x in data:
                noisy = checkpoint(layer, x + 0.1 * torch.randn_like(x), use_reentrant=False)
                F.mse_loss(noisy, x).backward()
                optimiser.step()
                optimiser.zero_grad()
        return list(layer.parameters())

    with takes("uniform", "normal", "random", "randperm", "bernoulli"):
        assert_as_stock(train, "bernoulli")


@pytest.mark.filterwarnings("ignore")
def test_torchscript_vmap_and_inference_mode_draw_the_same():
    scripted = torch.jit.CompilationUnit("def f(x): return torch.dropout(x, 0.3, True)\n").f
    batched = torch.vmap(lambda x: F.dropout(x, 0.3), randomness="different")
    x = torch.ones(40, 1000)
    for f in scripted, batched, torch.inference_mode()(F.dropout):
        assert_as_stock(lambda f=f: f(x), "bernoulli", only=None)


def spoiled(x, value):
    x = x.abs()
    x[-1, -3] = value
    return x


@pytest.mark.parametrize(
    "call",
    [
        *(
            "x.uniform_(2, 1)",
            "x.uniform_(0, inf)",
            "x.uniform_(nan, 1)",
            "x.uniform_(-3e38, 3e38)",
        ),
        *("x.half().uniform_(0, 7e4)", "x.long().uniform_()", "x[:1].expand(9, -1).uniform_()"),
        *("x.normal_(0, -1)", "x.normal_(0, nan)", "x.normal_(inf, 1)", "x.int().normal_()"),
        *("torch.normal(x, spoiled(x, -1))", "torch.normal(0, spoiled(x, nan))"),
        *("torch.normal(x, x.abs()[:7])", "torch.normal(x, 1, out=x.new_zeros(0))"),
        *("torch.normal(x, x.abs().double())", "torch.normal(x, 1, out=x)"),
        *("x.exponential_(0)", "x.exponential_(nan)", "x.exponential_(inf)"),
        *("x.long().exponential_()", "x.cfloat().exponential_()", "x.cfloat().random_()"),
        *("x.random_(5, 5)", "x.random_(0)", "x.random_(2**25)", "x.bfloat16().random_(1000)"),
        *("x.byte().random_(257)", "x.byte().random_(-1, 5)", "x.bool().random_(3)"),
        *("x.bool().random_(1, None)", "x.to(torch.uint16).random_(9)"),
        *("x.bernoulli_(1.1)", "x.bernoulli_(nan)", "x.bernoulli_(x[:7].sigmoid())"),
        *("spoiled(x.tanh(), 1.5).bernoulli()", "spoiled(x.tanh(), nan).bernoulli()"),
        *("x.bernoulli_((x > 0).long())", "x.abs_().tanh_().T.bernoulli_(x)"),
        *("torch.randperm(-1)", "torch.randperm(0)", "torch.randperm(300, dtype=torch.uint8)"),
        *("torch.randperm(3000, dtype=torch.half)", "torch.randperm(50, out=x.long()[:, 0])"),
        *("spoiled(x, -1).multinomial(3, True)", "spoiled(x, inf).multinomial(3)"),
        *("spoiled(x, nan).multinomial(1)", "(x.abs() * (x[:, :1] > 0)).multinomial(2, True)"),
        *("x.abs().multinomial(51)", "x.abs().multinomial(0)", "x.abs()[None].multinomial(1)"),
        *("torch.full((9,), 3e38).multinomial(99, True)", "x.abs().long().multinomial(1)"),
        "torch.multinomial(x.abs(), 2, out=x)",
    ],
)
def test_bad_and_odd_calls_are_left_to_stock(call):
    def function(x):
        return eval(call, globals(), {"x": x.clone(), "inf": inf, "nan": nan})

    stock, calls = assert_same_program(function, [torch.randn(50, 50)], {}, NAMES, False)
    assert TAKEN not in {outcome for _, outcome in calls}, stock


@pytest.mark.parametrize("capability", ["default", "avx2"])
def test_stocks_other_builds_are_followed(capability):
    """Without AVX2, it has no fused products, and normals from the C library."""
    run_code(
        """
        import torch, torch_ext
        from torch_ext._override import tally
        def draws():
            torch.manual_seed(3)
            blanks = [torch.empty(301, 333, dtype=d) for d in (torch.float32, torch.float64)]
            return torch.cat([
                y.flatten().double() for x in blanks for y in (
                    x.uniform_(-0.3, 0.9).clone(), x.normal_(0.3, 0.7).clone(),
                    x.T.normal_(0.3, 0.7).clone(), x.exponential_(3).clone(),
                )
            ])
        stock = draws()
        for isa in torch_ext.available_isas():
            torch_ext.set_isa(isa)
            with torch_ext.override("uniform,normal,exponential"):
                assert torch.equal(draws(), stock)
        assert {outcome for _, outcome in tally()} == {"taken"}
        """,
        ATEN_CPU_CAPABILITY=capability,
    )


def test_a_kernel_that_draws_other_numbers_gets_its_calls():
    """Each differs from ours as another build of torch might, and as little."""
    run_code(
        """
        import numpy as np, torch, torch_ext
        from torch_ext._override import tally

        def wrap(name, kernel):
            stock = torch.library.get_kernel("aten::" + name, "CPU")
            def call(keys, *args, **kwargs):
                return kernel(lambda *a: stock.call_boxed(keys, *a, **kwargs), *args, **kwargs)
            aten.impl(name, call, "CPU", with_keyset=True)

        def rounds_once(stock, x, *rate, generator=None):
            if x.dtype != torch.half:
                return stock(x, *rate)
            return x.copy_(torch.from_numpy(stock(x.double(), *rate).numpy().astype(np.float16)))

        def one_last_bit(stock, x, *moments, generator=None):
            stock(x, *moments).view(-1)[-1:].view(torch.int32).bitwise_xor_(1)
            return x

        def one_more_word(stock, x, *chance, generator=None):
            stock(x, *chance)
            torch.empty(1, dtype=torch.uint8).random_(generator=generator)
            return x

        aten = torch.library.Library("aten", "IMPL")
        wrap("exponential_", rounds_once)
        wrap("normal_", one_last_bit)
        wrap("bernoulli_.float", one_more_word)

        def draws():
            torch.manual_seed(3)
            x = torch.empty(300_000)
            results = x.half().exponential_(), torch.randn_like(x), x.bernoulli(0.5)
            return *results, x.exponential_(), torch.get_rng_state()

        stock = draws()
        with torch_ext.override("exponential,normal,bernoulli"):
            assert all(map(torch.equal, draws(), stock))
        declined = {name for name, why in tally() if why == "stock draws other numbers"}
        assert declined == {"exponential", "normal", "bernoulli"}
        assert [name for name, why in tally() if why == "taken"] == ["exponential"]
        """
    )


def test_many_samples_without_replacement_take_no_more_memory_than_their_scores():
    run_measured("""
        import torch, torch_ext
        x = torch.rand(80_000, 100)
        torch_ext.enable("multinomial")
        open("/proc/self/clear_refs", "w").write("5")
        before, code = status("VmRSS"), status("RssFile")
        result = x.multinomial(90)
        extra = status("VmHWM") - before - (status("RssFile") - code) - result.nbytes
        assert extra < x.nbytes + 8 * 2**20, extra
    """)


@pytest.mark.parametrize(
    "call",
    [
        "torch.randperm(len(x))",
        "torch.randn(len(x), dtype=torch.bfloat16)",
        "torch.bernoulli(x.view(1000, -1).T)",
        "torch.multinomial(x[:1000], len(x), True)",
    ],
)
def test_a_draw_takes_little_memory_beyond_its_result(call):
    run_measured(f"""
        import torch, torch_ext
        torch.set_num_threads(2)
        torch_ext.enable("{NAMES}")
        x = torch.rand(8_000_000)
        open("/proc/self/clear_refs", "w").write("5")
        before, code = status("VmRSS"), status("RssFile")
        result = {call}
        extra = status("VmHWM") - before - (status("RssFile") - code) - result.nbytes
        assert extra < 3 * 2**20, extra
    """)
