"""What each target's code objects say of themselves, against what the host passes them."""

import re

import pytest

from building import run

WAVES = {"gfx90a": 64, "gfx942": 64, "gfx1100": 32, "gfx1151": 32, "gfx1201": 32}
SHARED_BYTES = 64 << 10
# These would ask the runtime for a service on the host, or for a heap.
SERVICES = {"hidden_hostcall_buffer", "hidden_printf_buffer", "hidden_heap_v1"}

each_target = pytest.mark.parametrize("target", WAVES)


def test_the_library_holds_the_five_targets(build):
    assert set(build.targets) == set(WAVES)


@each_target
def test_every_kernel_has_the_targets_wave_width_and_needs_no_service(build, target):
    for name, kernel in build.targets[target].items():
        assert kernel.wave == WAVES[target], name
        assert not kernel.has_dynamic_stack and not kernel.hidden & SERVICES, name


@each_target
def test_every_launch_fits_its_kernel(build, outcomes, target):
    kernels = build.targets[target]
    launches = {launch for each in outcomes(64) for launch in each.launches}
    assert {launch.kernel for launch in launches} == set(kernels)
    for launch in launches:
        kernel = kernels[launch.kernel]
        assert launch.threads <= kernel.most_threads and launch.threads % kernel.wave == 0, launch
        assert kernel.shared_bytes + launch.shared_bytes <= SHARED_BYTES, launch
        assert kernel.arguments == [(0, launch.argument_bytes, "by_value")], launch


def layouts(build, *options):
    """The size, alignment and field offsets of each struct that kernels take."""
    dump = ["-Xclang", "-fdump-record-layouts-complete", "-fsyntax-only", "-std=c++17"]
    records = run(build.clang, *options, *dump, build.params_header).split("*** Dumping")
    return [record.strip() for record in records if re.search(r"0 \| struct raddle::", record)]


# Conformance shows that the host's C++ lays them out as Rust does.
@each_target
def test_arguments_are_laid_out_as_on_the_host(build, target):
    on_host = layouts(build, "-xc++")
    assert any("raddle::AttentionParams" in record for record in on_host)
    device = ["-xhip", "--offload-device-only", "-nogpuinc", "-nogpulib"]
    assert layouts(build, *device, f"--offload-arch={target}") == on_host
