// Each card gets only the launches that it can take. The mock holds every card to its own limits.
#include "rig.h"

// Whether this build has kernels for the context. RADDLE_CUDA_ARCHS may have left them out.
static bool is_built_for(const raddle_context_desc *desc) {
  raddle_context *context;
  const raddle_status status = raddle_context_create(desc, &context, NULL);
  CHECK(status == RADDLE_OK || status == RADDLE_ERROR_UNSUPPORTED_DEVICE);
  raddle_context_destroy(context);
  return status == RADDLE_OK;
}

static void check_gets_no_hopper_launch(MockCard card) {
  mock_machine.cards[0] = card;
  CHECK(!is_built_for(GPU(.tier = RADDLE_TIER_HOPPER)));
  if (is_built_for(GPU())) tour(GPU());
  CHECK(mock_counts.cluster_launches == 0 && mock_counts.overlapped_launches == 0);
}

SCENARIO(a_card_before_hopper_never_gets_clusters_or_overlap) {
  const int capabilities[] = {75, 80, 86, 89};
  for (size_t i = 0; i < COUNT(capabilities); i++) {
    check_gets_no_hopper_launch((MockCard){.capability = capabilities[i]});
  }
}

SCENARIO(a_newer_card_that_runs_older_ptx_never_gets_them) {
  check_gets_no_hopper_launch((MockCard){.capability = 90, .ptx_version = 80});
  check_gets_no_hopper_launch((MockCard){.capability = 120, .ptx_version = 80});
}

SCENARIO(hopper_gets_them_unless_the_context_names_a_lower_tier) {
  tour(GPU(.tier = RADDLE_TIER_GENERAL));
  if (is_built_for(GPU(.tier = RADDLE_TIER_SM80))) tour(GPU(.tier = RADDLE_TIER_SM80));
  CHECK(mock_counts.cluster_launches == 0 && mock_counts.overlapped_launches == 0);
  tour(GPU());
  const bool hopper = is_built_for(GPU(.tier = RADDLE_TIER_HOPPER));
  CHECK(hopper == (mock_counts.cluster_launches + mock_counts.overlapped_launches > 0));
}

SCENARIO(a_fixed_shape_that_no_launch_holds_is_refused_when_the_plan_is_made) {
  raddle_context *context;
  raddle_attention *plan;
  raddle_attention_desc desc = {.struct_size = sizeof desc,
                                .features = RADDLE_ATTENTION_FIXED_SHAPE,
                                .q_dtype = RADDLE_DTYPE_FLOAT32,
                                .heads = 1,
                                .head_dim = 1,
                                .max_batch = 1ll << 31,
                                .max_q_len = 1,
                                .max_kv_len = 1};
  CALL(raddle_context_create, GPU(), &context);
  EXPECT(RADDLE_ERROR_UNSUPPORTED, "2147483648 blocks", raddle_attention_create, context, &desc,
         &plan);
  desc.max_batch--;
  CALL(raddle_attention_create, context, &desc, &plan);
  raddle_attention_destroy(plan);
  raddle_context_destroy(context);
}

SCENARIO(unlike_cards_in_one_process_keep_their_own_limits) {
  mock_machine.cards[1].capability = 86;
  Rig *hopper = rig_open(GPU());
  if (is_built_for(GPU(.device = 1))) tour(GPU(.device = 1));
  const long launches = mock_counts.launches;
  rig_run(hopper);
  CHECK(mock_counts.launches >= launches + JOBS);
  rig_close(hopper);
}
