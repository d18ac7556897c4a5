"""What pools, resizes, warps and filters promise, case by case."""

import math
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from differential import assert_same_program
from oracles import FLOATS
from support import assert_identical, assert_little_extra_memory, operators_run, takes
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

import torch_ext
from torch_ext._override import TAKEN, tally

aten = torch.ops.aten
NAMES = [
    "max_pool",
    *(
        name + way
        for name in ("avg_pool", "interpolate", "grid_sample", "convolution")
        for way in ("", "_backward")
    ),
]


def turn_of(x):
    theta = torch.tensor([[0.9, 0.3, 0.1], [-0.3, 0.9, 0]], dtype=x.dtype).expand(len(x), 2, 3)
    return F.affine_grid(theta, x.shape, align_corners=False)


def blur(x, side=5, **options):
    taps = torch.linspace(0.01, 0.07, side * side, dtype=x.dtype).view(side, side)
    return F.conv2d(x, taps.expand(x.size(1), 1, -1, -1), groups=x.size(1), **options)


CALLS = {
    "max_pool": lambda x: F.max_pool2d(x, 3, 2, 1),
    "avg_pool": lambda x: F.avg_pool2d(x, 5, 1, 2, count_include_pad=False),
    "interpolate": lambda x: F.interpolate(x, scale_factor=1.3, mode="bicubic"),
    "grid_sample": lambda x: F.grid_sample(x, turn_of(x), "bilinear", "border", False),
    "convolution": lambda x: blur(x, padding=2),
}
each_call = pytest.mark.parametrize("name", CALLS)


def both(call, name):
    """Ours, which must have been taken, and stock's."""
    with torch_ext.override(name), takes(name):
        ours = call()
    return ours, call()


def with_gradient(f, x):
    y = f(x := x.detach().requires_grad_())
    return y, torch.autograd.grad(y, x, y.detach())[0]


@each_call
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("shape", [(4, 3, 700, 900), (4, 1, 9, 170_001), (4, 9000, 14, 14)])
def test_a_batch_that_outgrows_the_cache_has_the_bits_of_its_samples(name, layout, shape):
    x = torch.rand(shape).contiguous(memory_format=layout)[..., 1:]
    with torch_ext.override(name):
        assert_identical(CALLS[name](x)[-1:].clone(), CALLS[name](x[-1:]))


@each_call
def test_everyday_calls_and_their_gradients_are_taken_by_default(name):
    x, before = torch.rand(4, 3, 256, 256, requires_grad=True), tally()
    torch_ext.set_isa(torch_ext.available_isas()[0])
    assert_same_program(CALLS[name], [x], {}, None, judge_values=False)
    taken = {name for name, outcome in tally() - before if outcome == TAKEN}
    assert {name, f"{name}_backward"} & set(NAMES) <= taken


@each_call
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_bits_depend_on_neither_threads_nor_instruction_set(name, layout, backend):
    x = torch.randn(2, 3, 150, 211).contiguous(memory_format=layout)
    torch_ext.enable(NAMES)
    want = with_gradient(CALLS[name], x)
    torch.set_num_threads(1)
    for isa in torch_ext.available_isas():
        torch_ext.set_isa(isa)
        assert_identical(with_gradient(CALLS[name], x), want)


@pytest.mark.parametrize("name", sorted(set(CALLS) - {"max_pool"}))
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_the_worst_error_is_within_a_rounding_of_stocks(name, dtype):
    x = (torch.rand(2, 3, 60, 70) + 1).to(dtype)
    grid = turn_of(x.float()).to(dtype)
    taps = torch.rand(3, 1, 5, 5).to(dtype)
    call = {
        "grid_sample": lambda x: F.grid_sample(x, grid.to(x.dtype), align_corners=False),
        "convolution": lambda x: F.conv2d(x, taps.to(x.dtype), groups=3),
    }.get(name, CALLS[name])
    exact = call(x.double())
    ours, stock = ((y - exact).abs().max() for y in both(lambda: call(x), name))
    assert ours <= stock + torch.finfo(dtype).eps * exact.abs().max()


@each_call
@pytest.mark.parametrize("odd", [math.inf, math.nan, 1e30])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_an_odd_value_stays_in_its_windows(name, odd, layout, isa):
    x = torch.rand(1, 3, 90, 130).contiguous(memory_format=layout)
    x[0, 1, 40, 50] = x[0, 0, 0, 0] = x[0, 2, -1, -1] = x[0, 0, 30, -2] = x[0, 2, 60, 1] = odd
    ours, stock = both(lambda: CALLS[name](x), name)
    assert_close(ours, stock, equal_nan=True, rtol=1e-3, atol=1e-5)
    assert (ours.abs() < 2).float().mean() > 0.99


def test_the_first_of_equal_maxima_is_chosen_and_the_last_nan(isa):
    x = torch.tensor(
        [[1, 2, 0, math.nan, -math.inf, -math.inf], [2, 2, math.nan, 9, *[-math.inf] * 2]]
    )
    with torch_ext.override("max_pool"), takes("max_pool"):
        _, indices = F.max_pool2d(x.expand(20, 2, 6), 2, return_indices=True)
    assert (indices == torch.tensor([1, 8, 4])).all()


def test_a_max_pool_with_no_gradient_makes_no_indices():
    with torch_ext.override("max_pool"), takes("max_pool"), operators_run() as names:
        F.max_pool2d(torch.rand(2, 3, 20, 20), 2)
    assert not any("with_indices" in name for name in names)


@pytest.mark.parametrize("side", [3, 7])
def test_the_average_of_a_mask_is_exactly_one_inside_it(side):
    with torch_ext.override("avg_pool"), takes("avg_pool"):
        means = F.avg_pool2d(torch.ones(2, 50, 300), side, 2, side // 2, True, False)
    assert (means == 1).all()


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("size", [(224, 231), (37, 50), (500, 361), (313, 700)])
def test_a_crop_of_a_decoded_photograph_gets_stocks_bytes(mode, antialias, size, isa):
    crop = torch.randint(256, (375, 500, 3), dtype=torch.uint8).permute(2, 0, 1)[:, 20:333, 41:402]
    for x in crop[None], crop.contiguous()[None]:
        results = both(
            lambda x=x: F.interpolate(x, size, mode=mode, antialias=antialias), "interpolate"
        )
        assert_identical(*results)


def test_a_result_of_one_column_is_antialiased_like_one_row():
    x = torch.rand(1, 3, 20, 16)
    with torch_ext.override("interpolate"), takes("interpolate"):
        column = F.interpolate(x, (6, 1), mode="bilinear", antialias=True)
    assert_close(column.mT, F.interpolate(x.mT, (1, 6), mode="bilinear", antialias=True))


def test_where_stocks_kernels_pick_different_pixels_it_keeps_the_call():
    small, large = torch.rand(1, 1, 60, 60), torch.rand(1, 1, 90, 90)
    before = tally()
    with torch_ext.override("interpolate"):
        assert F.interpolate(small, scale_factor=1.01).equal(small)
        assert not F.interpolate(large, scale_factor=1.01).equal(large)
    assert tally() - before == {("interpolate", "stock's rounding is in doubt"): 2}


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_nearest_pixel_is_stocks_within_a_few_roundings_of_a_tie(rank, dtype):
    for size in range(1, 24):
        x = torch.arange(1, size + 1, dtype=dtype).view(*[1] * (rank + 1), size)
        ties = torch.arange(-3 * size, 3 * size, dtype=dtype) / size
        grid = torch.zeros(1, *[1] * (rank - 2), len(ties), 9, rank, dtype=dtype)
        grid[..., 0] = ties[:, None] + torch.arange(-4, 5) * torch.finfo(dtype).eps / 2
        for padding in "zeros", "border", "reflection":
            for align in False, True:
                arguments = x, grid, "nearest", padding, align
                assert_identical(*both(lambda a=arguments: F.grid_sample(*a), "grid_sample"))


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("far", [1e4, -1e9, 3e38, math.inf, math.nan])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_a_far_coordinate_gives_what_it_does_with_stock(rank, far, padding):
    x, grid = torch.rand(2, 3, *[9] * rank), torch.rand(2, *[11] * rank, rank)
    grid.view(-1)[::7] = far

    def sample(x):
        return F.grid_sample(x, grid, padding_mode=padding, align_corners=True)

    run = sample if rank == 2 and padding != "zeros" else partial(with_gradient, sample)
    stock = run(x)
    with torch_ext.override(NAMES):
        assert_close(run(x), stock, equal_nan=True, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("far", [3e38, -math.inf, math.nan])
@pytest.mark.parametrize("padding", ["border", "reflection"])
@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_the_gradient_of_a_far_coordinate_goes_to_the_pixel_that_was_read(
    far, padding, mode, dtype
):
    """With bilinear weights stock crashes on most of these, so they are taken at any size."""
    x, grid = torch.rand(1, 1, 9, 9, dtype=dtype), torch.full((1, 1, 3, 2), far).to(dtype)
    with torch_ext.override():
        y = F.grid_sample(x.requires_grad_(), grid.requires_grad_(), mode, padding, False)
        of_x, of_grid = torch.autograd.grad(y.sum(), (x, grid))
    assert of_x.sum() == 3
    assert of_grid.isfinite().all()
    if not math.isfinite(far):
        assert_close((of_x * x).sum(), y.sum())


def warped(x, grid, *options):
    """The samples and both gradients."""
    inputs = [each.detach().requires_grad_() for each in (x, grid)]
    y = F.grid_sample(*inputs, *options, align_corners=False)
    return y, *torch.autograd.grad(y, inputs, y.new_ones(()).expand_as(y))


each_half_type = pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
each_mode = pytest.mark.parametrize("mode", ["bilinear", "nearest"])


@each_half_type
def test_a_large_image_of_a_half_type_is_warped_as_in_float32(dtype):
    x = torch.rand(1, 2, 300, 400).to(dtype)
    grid = turn_of(x.float()).to(dtype)
    with torch_ext.override(), takes("grid_sample"):
        got = F.grid_sample(x, grid, align_corners=False)
    assert_close(got, F.grid_sample(x.float(), grid.float(), align_corners=False).to(dtype))


@each_half_type
@each_mode
@pytest.mark.parametrize(
    "make",
    [
        lambda new: (new(2, 11, 300, 400), new(2, 50, 60, 2)),
        lambda new: (new(1, 2, 20, 4000)[..., :20], new(1, 50, 60, 2)),
        lambda new: (new(1, 2, 1, 1).expand(1, 2, 200, 200), new(1, 50, 60, 2)),
        lambda new: (new(1, 2, 2, 2052), new(1, 50, 60, 2)),
        lambda new: (new(1, 2, 20, 20), new(1, 40, 600, 2).transpose(1, 2)),
    ],
    ids=["large", "cropped", "expanded", "long", "turned grid"],
)
def test_where_stocks_half_kernel_leaves_the_image_it_is_warped_as_in_float32(make, mode, dtype):
    x, grid = make(lambda *shape: torch.randn(shape).to(dtype))
    with torch_ext.override(), takes("grid_sample", "grid_sample_backward"):
        got = warped(x, grid, mode, "border")
    want = [each.to(dtype) for each in warped(x.float(), grid.float(), mode, "border")]
    assert_close(got, want, atol=1e-3, rtol=torch.finfo(dtype).eps)


@each_half_type
@each_mode
@pytest.mark.parametrize("far", [6e4, 3e38, -math.inf, math.nan])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_a_far_coordinate_in_a_large_image_of_a_half_type(padding, far, mode, dtype, isa):
    x, grid = torch.ones(1, 2, 300, 400, dtype=dtype), torch.zeros(1, 1, 4, 2, dtype=dtype)
    grid[0, 0, 1:] = torch.tensor([[far, 0], [0, far], [far, far]])
    with torch_ext.override(), takes("grid_sample", "grid_sample_backward"):
        y, of_x, _ = warped(x, grid, mode, padding)
    outside = 1
    if padding == "zeros":
        outside = math.nan if mode == "bilinear" and not abs(far) < 1e5 else 0
    assert_close(y[0, :, 0], y.new_tensor([[1, *[outside] * 3]] * 2), equal_nan=True)
    assert_close(of_x.sum((2, 3)), y.nansum((2, 3)))


@each_half_type
@pytest.mark.parametrize("shape", [(2, 3, 128, 256), (2, 3, 9, 3000), (1, 2, 40, 40, 40)])
def test_where_stocks_half_kernel_is_safe_the_nearest_pixel_is_its_own(shape, dtype):
    x = torch.randn(shape).to(dtype)
    grid = torch.randn(len(x), *[30] * (x.dim() - 2), x.dim() - 2).to(dtype)
    with torch_ext.override(NAMES):
        got = warped(x, grid, "nearest")
    assert_close(got, warped(x, grid, "nearest"), rtol=0, atol=0)


def test_only_a_resize_to_the_same_sizes_is_left_to_stock():
    x = torch.rand(4, 3, 400, 900)
    for size, count in ((400, 900), 0), ((900, 400), 1):
        before = tally()
        with torch_ext.override():
            F.interpolate(x, size, mode="bicubic")
        assert (tally() - before)["interpolate", TAKEN] == count


def test_other_convolutions_stay_with_onednn():
    x, before = torch.rand(2, 32, 40, 40, requires_grad=True), tally()
    with torch_ext.override(NAMES):
        blur(x).sum().backward()
        F.conv2d(x[:, :3], torch.rand(2, 3, 3, 3)).sum().backward()
        F.conv_transpose2d(x[:, :1], torch.rand(1, 1, 3, 3)).sum().backward()
        with torch.autocast("cpu"):
            y = blur(x[:, :3])
        y.sum().backward()
        assert not tally() - before
        with takes("convolution"):
            blur(x[:, :3].bfloat16())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("traces", [False, True])
def test_torchscript_gets_them(traces):
    x = torch.rand(2, 3, 40, 50)
    layers = torch.nn.Sequential(
        torch.nn.Conv2d(3, 3, 3, groups=3),
        torch.nn.MaxPool2d(2),
        torch.nn.Upsample(scale_factor=2.0, mode="bilinear"),
        torch.nn.AvgPool2d(3),
    ).requires_grad_(False)
    model = torch.jit.trace(layers, x) if traces else torch.jit.script(layers)
    with torch_ext.override(NAMES), takes("convolution", "max_pool", "interpolate", "avg_pool"):
        got = model(x)
    assert_close(got, layers(x))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: F.max_pool2d(x, 3, 1, 2),
        lambda x: F.max_pool2d(x, 20),
        lambda x: F.max_pool2d(x, [2, 2, 2]),
        lambda x: F.max_pool2d(x, 2, 0),
        lambda x: F.max_pool2d(x, 2**40, 1, 2**39),
        lambda x: F.max_pool2d(x[:, :, :2], 2, 1, 1, 3),
        lambda x: F.max_pool2d(x[0, 0], 2),
        lambda x: F.max_pool1d(x[0].byte(), 2),
        lambda x: F.max_pool3d(x.contiguous(memory_format=torch.channels_last), 2),
        lambda x: F.max_pool2d(
            x.repeat(1, 1, 3, 3).byte().contiguous(memory_format=torch.channels_last), 2
        ),
        lambda x: F.avg_pool2d(x, 2, divisor_override=0),
        lambda x: F.avg_pool2d(x, 2, 2**30),
        lambda x: F.avg_pool3d(x.half(), 2),
        lambda x: aten.avg_pool2d_backward(x, x, [2], [2], [0], False, True, None),
        lambda x: F.interpolate(x, (0, 3)),
        lambda x: F.interpolate(x.half(), 5, mode="bilinear", antialias=True),
        lambda x: F.interpolate(x[0].byte(), 5, mode="linear"),
        lambda x: aten.upsample_bilinear2d(x, [5, 5], False, 1e-3, math.nan),
        lambda x: aten.upsample_bilinear2d_backward(x, [5, 5], [1, 3, 4, 4], False),
        lambda x: F.grid_sample(x, x, align_corners=True),
        lambda x: F.grid_sample(x, x[..., :2].double(), align_corners=True),
        lambda x: F.grid_sample(x, x[:1, ..., :2], align_corners=True),
        lambda x: F.grid_sample(x, x[..., :2], "bicubic", align_corners=True),
        lambda x: blur(x, 13),
        lambda x: blur(x, padding=-1),
        lambda x: blur(x, stride=0),
        lambda x: blur(x, bias=torch.ones(2)),
        lambda x: blur(x, bias=torch.ones(3).double()),
        lambda x: F.conv2d(x, torch.ones(4, 1, 3, 3), groups=3),
        lambda x: F.conv2d(x, torch.ones(3, 1, 3, 3)),
        lambda x: F.conv2d(x, torch.ones(3, 1, 3, 3).double(), groups=3),
    ],
)
def test_a_bad_or_odd_call_is_stocks(call):
    x = torch.rand(2, 3, 8, 9)
    stock, calls = assert_same_program(call, [x], {}, NAMES, judge_values=False)
    assert TAKEN not in {outcome for _, outcome in calls}
    if not stock.error:
        with torch_ext.override(NAMES):
            assert_identical(tree_leaves(call(x)), stock.values)


@pytest.mark.parametrize(
    "call",
    [
        "max_pool2d(a, 7, 1, 3)",
        "avg_pool1d(a.view(1, -1), 9, 1)",
        "interpolate(a, 900, mode='bicubic', antialias=True)",
        "interpolate(a, scale_factor=1.5, mode='bilinear')",
        "grid_sample(a, b, align_corners=False)",
        "conv2d(a, b[0, :9, :9, :1].movedim(-1, 0)[None], padding=4)",
    ],
)
def test_a_large_image_takes_only_scratch_memory(call):
    inputs = "torch.rand(1, 1, 3000, 3000), torch.rand(1, 1500, 1500, 2)"
    switch = f"; torch_ext.enable({NAMES}); torch.nn.functional.{call}"
    assert_little_extra_memory(inputs + switch, f"torch.nn.functional.{call}")
