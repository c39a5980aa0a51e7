// A driver or a card that cannot be used is a status with a reason, and the CPU still works.
#include "cpu.h"
#include "rig.h"

SCENARIO(a_driver_older_than_the_toolkit_is_refused) {
  mock_machine.driver_version = 11080;
  check_is_refused(GPU_BACKEND, 0, RADDLE_ERROR_UNSUPPORTED_DEVICE, "the driver is for CUDA 11");
}

SCENARIO(a_driver_without_devices_is_unavailable) {
  mock_machine.devices = 0;
  check_is_refused(GPU_BACKEND, 0, RADDLE_ERROR_UNAVAILABLE, "no device");
  mock_machine.init_result = CUDA_ERROR_NO_DEVICE;
  check_is_refused(GPU_BACKEND, 0, RADDLE_ERROR_UNAVAILABLE, "CUDA_ERROR_NO_DEVICE");
}

SCENARIO(an_ordinal_past_the_last_device_is_unavailable) {
  check_is_refused(GPU_BACKEND, MOCK_DEVICES, RADDLE_ERROR_UNAVAILABLE, "device is 2");
}

SCENARIO(too_old_a_card_is_refused_and_the_other_card_works) {
  mock_machine.cards[0].capability = 61;
  check_is_refused(GPU_BACKEND, 0, RADDLE_ERROR_UNSUPPORTED_DEVICE, "sm_61");
  tour(GPU(.device = 1));
}

SCENARIO(a_code_that_no_header_lists_is_reported_by_number) {
  const CUresult unlisted = (CUresult)123456;
  mock_machine.init_result = unlisted;
  check_is_refused(GPU_BACKEND, 0, RADDLE_ERROR_UNAVAILABLE, "123456");
  mock_machine.init_result = CUDA_SUCCESS;
  Rig *rig = rig_open(GPU());
  // The first call only asks which context is current, and a run can do without the answer.
  mock_fault = (MockFault){.at_call = mock_counts.calls + 2, .code = unlisted};
  EXPECT(RADDLE_ERROR_DRIVER, "123456", job_run, rig->jobs, rig->stream);
  rig_run(rig);
  rig_close(rig);
}

SCENARIO(a_full_card_is_out_of_memory) {
  raddle_context *context;
  void *memory;
  OK(raddle_context_create, GPU(), &context);
  mock_fault = (MockFault){.at_call = mock_counts.calls + 1, .code = CUDA_ERROR_OUT_OF_MEMORY};
  EXPECT(RADDLE_ERROR_OUT_OF_MEMORY, "12345 bytes", raddle_memory_alloc, context,
         RADDLE_MEMORY_DEVICE, 12345, &memory);
  raddle_context_destroy(context);
}
