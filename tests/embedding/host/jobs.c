// The jobs. Their shapes span short to very long rows and caches, so as to reach each way of
// launching without naming any kernel.
#include "rig.h"

static const raddle_dtype F16 = RADDLE_DTYPE_FLOAT16, F32 = RADDLE_DTYPE_FLOAT32;
static const raddle_dtype F64 = RADDLE_DTYPE_FLOAT64, C64 = RADDLE_DTYPE_COMPLEX64;
static const raddle_dtype I8 = RADDLE_DTYPE_INT8;

// Expands `STEP(member, one_call)` for the job's own operation.
#define DISPATCH(job, STEP)              \
  switch ((job)->operation) {            \
    case ENCODE: {                       \
      STEP(encoder, raddle_encode);      \
    } break;                             \
    case DIFFERENTIATE: {                \
      STEP(vjp, raddle_encode_vjp);      \
    } break;                             \
    case COMPARE: {                      \
      STEP(comparer, raddle_compare);    \
    } break;                             \
    case GRAM: {                         \
      STEP(gram, raddle_compute_gram);   \
    } break;                             \
    case ATTEND: {                       \
      STEP(attention, raddle_attend);    \
    } break;                             \
    case APPEND: {                       \
      STEP(appender, raddle_append);     \
    } break;                             \
    case MERGE: {                        \
      STEP(merger, raddle_merge);        \
    } break;                             \
    case QUANTISE: {                     \
      STEP(quantiser, raddle_quantise);  \
    } break;                             \
    case LINEAR: {                       \
      STEP(linear, raddle_apply_linear); \
    } break;                             \
    case CHAIN: {                        \
      STEP(chain, apply_chain);          \
    } break;                             \
  }

#define SHAPE(...) \
  COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]) { __VA_ARGS__ }

static raddle_tensor new_tensor(Rig *rig, raddle_dtype dtype, uint32_t rank, const int64_t *shape) {
  uint64_t bytes = (dtype >> 8 & 0xFF) / 8;
  for (uint32_t axis = 0; axis < rank; axis++) bytes *= (uint64_t)shape[axis];
  raddle_tensor tensor;
  void *data = carve(rig, bytes);
  CALL(raddle_tensor_wrap, rig->context, RADDLE_MEMORY_DEVICE, data, dtype, rank, shape, &tensor);
  return tensor;
}

static void list_tensor(Job *job, const char *name, raddle_tensor *view) {
  CHECK(job->tensor_count < MOST_TENSORS);
  job->tensors[job->tensor_count].name = name;
  job->tensors[job->tensor_count++].view = view;
}

// Sets a tensor of `args`, and lists it under the field's name.
#define GIVE(field, dtype, ...) \
  (args->field = new_tensor(rig, dtype, SHAPE(__VA_ARGS__)), list_tensor(job, #field, &args->field))

static raddle_encoder_desc encoder_desc(raddle_method method, int64_t rows, uint32_t qubits) {
  return (raddle_encoder_desc){.struct_size = sizeof(raddle_encoder_desc),
                               .method = method,
                               .qubits = qubits,
                               .input_dtype = F32,
                               .max_rows = rows};
}

static raddle_encoder_args *start_encoding(Job *job, Rig *rig, raddle_encoder_desc desc) {
  raddle_encoder_args *args = &job->encoder.args;
  job->operation = ENCODE;
  job->encoder.desc = desc;
  *args = (raddle_encoder_args){.struct_size = sizeof *args, .report = rig->report};
  job->report = &args->report;
  return args;
}

static void describe_encoding(Job *job, Rig *rig, raddle_method method, int64_t rows,
                              uint32_t qubits, raddle_dtype output) {
  raddle_encoder_args *args = start_encoding(job, rig, encoder_desc(method, rows, qubits));
  job->encoder.desc.out_dtype = output;
  GIVE(input, F32, rows, method == RADDLE_METHOD_AMPLITUDE ? 1u << qubits : qubits);
  GIVE(out, output, rows, 1 << qubits);
}

static void describe_amplitude(Job *job, Rig *rig, int64_t rows, uint32_t qubits) {
  raddle_encoder_args *args = &job->encoder.args;
  describe_encoding(job, rig, RADDLE_METHOD_AMPLITUDE, rows, qubits, C64);
  GIVE(norms, F32, rows);
}

static void describe_shard(Job *job, Rig *rig, bool is_second_run) {
  enum { ROWS = 2, AMPLITUDES = 20000 };
  raddle_encoder_args *args =
      start_encoding(job, rig, encoder_desc(RADDLE_METHOD_AMPLITUDE, ROWS, 40));
  job->encoder.desc.features = RADDLE_ENCODER_SHARDS;
  args->shard_count = AMPLITUDES;
  GIVE(input, F32, ROWS, AMPLITUDES);
  if (is_second_run) {
    GIVE(out, C64, ROWS, AMPLITUDES);
    GIVE(total_squares, F64, ROWS, 3);
  } else {
    GIVE(local_squares, F64, ROWS, 3);
  }
}

static void describe_gradient(Job *job, Rig *rig, raddle_method method, int64_t width) {
  enum { ROWS = 2, QUBITS = 14 };
  raddle_vjp_args *args = &job->vjp.args;
  job->operation = DIFFERENTIATE;
  job->vjp.desc = encoder_desc(method, ROWS, QUBITS);
  *args = (raddle_vjp_args){.struct_size = sizeof *args, .report = rig->report};
  job->report = &args->report;
  GIVE(input, F32, ROWS, width);
  GIVE(grad_states, C64, ROWS, 1 << QUBITS);
  GIVE(grad_input, F32, ROWS, width);
}

static void describe_comparison(Job *job, Rig *rig) {
  enum { ROWS = 2, WIDTH = 20000 };
  raddle_comparer_args *args = &job->comparer.args;
  job->operation = COMPARE;
  job->comparer.desc =
      (raddle_comparer_desc){.struct_size = sizeof job->comparer.desc, .a_dtype = C64};
  *args = (raddle_comparer_args){.struct_size = sizeof *args, .report = rig->report};
  job->report = &args->report;
  GIVE(a, C64, ROWS, WIDTH);
  GIVE(b, C64, ROWS, WIDTH);
  GIVE(out, F64, ROWS);
}

// Of states, or else of the features of `method`.
static void describe_gram(Job *job, Rig *rig, raddle_method method, raddle_dtype dtype) {
  enum { ROWS = 20, COLUMNS = 30, WIDTH = 512 };
  raddle_gram_args *args = &job->gram.args;
  job->operation = GRAM;
  job->gram.desc = (raddle_gram_desc){
      .struct_size = sizeof job->gram.desc,
      .source = method == RADDLE_METHOD_AMPLITUDE ? RADDLE_SOURCE_STATES : RADDLE_SOURCE_FEATURES,
      .input_dtype = dtype,
      .method = method,
      .max_rows = COLUMNS,
      .max_width = WIDTH,
  };
  *args = (raddle_gram_args){.struct_size = sizeof *args};
  GIVE(a, dtype, ROWS, WIDTH);
  GIVE(b, dtype, COLUMNS, WIDTH);
  GIVE(out, dtype, ROWS, COLUMNS);
}

static void describe_attention(Job *job, Rig *rig, raddle_dtype dtype, int64_t dim, int64_t keys,
                               uint32_t splits) {
  enum { BATCH = 2, HEADS = 32, KV_HEADS = 8 };
  raddle_attention_args *args = &job->attention.args;
  job->operation = ATTEND;
  job->attention.desc = (raddle_attention_desc){
      .struct_size = sizeof job->attention.desc,
      .features = RADDLE_ATTENTION_KV_LENS | RADDLE_ATTENTION_Q_OFFSETS | RADDLE_ATTENTION_CAUSAL,
      .q_dtype = dtype,
      .splits = splits,
      .heads = HEADS,
      .kv_heads = KV_HEADS,
      .head_dim = dim,
      .max_batch = BATCH,
      .max_q_len = 1,
  };
  *args = (raddle_attention_args){.struct_size = sizeof *args, .report = rig->report};
  job->report = &args->report;
  GIVE(q, dtype, BATCH, 1, HEADS, dim);
  GIVE(k, dtype, BATCH, keys, KV_HEADS, dim);
  GIVE(v, dtype, BATCH, keys, KV_HEADS, dim);
  GIVE(out, dtype, BATCH, 1, HEADS, dim);
  GIVE(lse, F32, BATCH, HEADS, 1);
  GIVE(kv_lens, RADDLE_DTYPE_INT32, BATCH);
  GIVE(q_offsets, RADDLE_DTYPE_INT32, BATCH);
}

enum { SEQUENCES = 3, TOKENS = 50, PAGES = 10, PAGE = 16, MAX_PAGES = 300 };

static void describe_served_attention(Job *job, Rig *rig) {
  raddle_attention_args *args = &job->attention.args;
  job->operation = ATTEND;
  job->attention.desc = (raddle_attention_desc){
      .struct_size = sizeof job->attention.desc,
      .features = RADDLE_ATTENTION_PAGED | RADDLE_ATTENTION_Q_STARTS | RADDLE_ATTENTION_SINKS,
      .q_dtype = F16,
      .heads = 8,
      .kv_heads = 2,
      .head_dim = 64,
      .max_batch = SEQUENCES,
  };
  *args = (raddle_attention_args){.struct_size = sizeof *args, .report = rig->report};
  job->report = &args->report;
  GIVE(q, F16, TOKENS, 8, 64);
  GIVE(k, F16, PAGES, PAGE, 2, 64);
  GIVE(v, F16, PAGES, PAGE, 2, 64);
  GIVE(out, F16, TOKENS, 8, 64);
  GIVE(kv_lens, RADDLE_DTYPE_INT32, SEQUENCES);
  GIVE(q_starts, RADDLE_DTYPE_INT32, SEQUENCES + 1);
  GIVE(page_table, RADDLE_DTYPE_INT32, SEQUENCES, MAX_PAGES);
  GIVE(sinks, F32, 8);
}

static void describe_append(Job *job, Rig *rig) {
  raddle_appender_args *args = &job->appender.args;
  job->operation = APPEND;
  job->appender.desc =
      (raddle_appender_desc){.struct_size = sizeof job->appender.desc, .dtype = F16};
  *args = (raddle_appender_args){.struct_size = sizeof *args, .report = rig->report};
  job->report = &args->report;
  GIVE(k, F16, TOKENS, 2, 64);
  GIVE(v, F16, TOKENS, 2, 64);
  GIVE(k_cache, F16, PAGES, PAGE, 2, 64);
  GIVE(v_cache, F16, PAGES, PAGE, 2, 64);
  GIVE(kv_lens, RADDLE_DTYPE_INT32, SEQUENCES);
  GIVE(new_starts, RADDLE_DTYPE_INT32, SEQUENCES + 1);
  GIVE(page_table, RADDLE_DTYPE_INT32, SEQUENCES, MAX_PAGES);
}

static void describe_merge(Job *job, Rig *rig, int64_t parts) {
  enum { HEADS = 4, DIM = 64 };
  raddle_merger_args *args = &job->merger.args;
  job->operation = MERGE;
  job->merger.desc = (raddle_merger_desc){.struct_size = sizeof job->merger.desc,
                                          .part_dtype = F32,
                                          .value_dim = DIM,
                                          .max_parts = parts,
                                          .max_rows = HEADS};
  *args = (raddle_merger_args){
      .struct_size = sizeof *args, .parts = parts, .outs = job->outs, .lses = job->lses};
  for (int64_t part = 0; part < parts; part++) {
    job->outs[part] = new_tensor(rig, F32, SHAPE(1, 1, HEADS, DIM));
    job->lses[part] = new_tensor(rig, F32, SHAPE(1, HEADS, 1));
  }
  list_tensor(job, "outs", &job->outs[parts - 1]);
  list_tensor(job, "lses", &job->lses[parts - 1]);
  GIVE(out, F32, 1, 1, HEADS, DIM);
  GIVE(lse, F32, 1, HEADS, 1);
}

static void describe_quantising(Job *job, Rig *rig) {
  enum { ROWS = 100, WIDTH = 512 };
  raddle_quantiser_args *args = &job->quantiser.args;
  job->operation = QUANTISE;
  job->quantiser.desc =
      (raddle_quantiser_desc){.struct_size = sizeof job->quantiser.desc, .input_dtype = F16};
  *args = (raddle_quantiser_args){.struct_size = sizeof *args, .report = rig->report};
  job->report = &args->report;
  GIVE(input, F16, ROWS, WIDTH);
  GIVE(out, I8, ROWS, WIDTH);
  GIVE(scales, F32, ROWS);
}

static void describe_layer(Job *job, Rig *rig, int64_t rows, int64_t k, int64_t n) {
  raddle_linear_args *args = &job->linear.args;
  job->operation = LINEAR;
  job->linear.desc = (raddle_linear_desc){
      .struct_size = sizeof job->linear.desc,
      .features = RADDLE_LINEAR_X_ZERO | RADDLE_LINEAR_W_ZERO,
      .x_dtype = I8,
      .w_dtype = I8,
      .out_dtype = F16,
      .in_features = k,
      .out_features = n,
      .max_rows = rows,
  };
  *args = (raddle_linear_args){
      .struct_size = sizeof *args, .x_scaling.zero = 1, .w_scaling.zero = 2, .report = rig->report};
  job->report = &args->report;
  GIVE(x, I8, rows, k);
  GIVE(out, F16, rows, n);
  GIVE(bias, F32, n);
  args->w_scaling.scales = new_tensor(rig, F32, SHAPE(n));
  list_tensor(job, "w_scale", &args->w_scaling.scales);
  GIVE(w, I8, n, k);
}

static void describe_packed_layer(Job *job, Rig *rig, int64_t rows, int64_t k, int64_t n) {
  raddle_linear_args *args = &job->linear.args;
  describe_layer(job, rig, rows, k, n);
  CALL(raddle_packed_create, rig->context, &args->w, rig->stream, &rig->packed);
  args->w = (raddle_tensor){0}, args->packed = rig->packed;
  job->tensor_count--;  // `w` was listed last.
}

static void describe_chain(Job *job, Rig *rig) {
  enum { ROWS = 8, WIDTH = 256 };
  raddle_chain_args *args = &job->chain.args;
  job->operation = CHAIN;
  for (int number = 0; number < LAYERS; number++) {
    job->layers[number] = (raddle_layer){
        .struct_size = sizeof *job->layers,
        .out_dtype = I8,
        .activation = RADDLE_ACTIVATION_RELU,
        .w = new_tensor(rig, I8, SHAPE(WIDTH, WIDTH)),
    };
    job->layer_list[number] = &job->layers[number];
  }
  job->layers[0].bias = new_tensor(rig, F32, SHAPE(WIDTH));
  job->chain.desc = (raddle_chain_desc){.struct_size = sizeof job->chain.desc,
                                        .max_rows = ROWS,
                                        .layer_count = LAYERS,
                                        .layers = job->layer_list};
  job->chain.stream = rig->stream;
  *args = (raddle_chain_args){.struct_size = sizeof *args, .report = rig->report};
  job->report = &args->report;
  GIVE(x, F32, ROWS, WIDTH);
  GIVE(out, I8, ROWS, WIDTH);
}

void describe_jobs(Rig *rig) {
  Job *job = rig->jobs;
  describe_amplitude(job++, rig, 100, 6);
  describe_amplitude(job++, rig, 8, 16);
  describe_amplitude(job++, rig, 1, 22);
  describe_encoding(job++, rig, RADDLE_METHOD_BASIS_BITS, 100, 6, C64);
  describe_encoding(job++, rig, RADDLE_METHOD_ANGLE, 100, 6, C64);
  describe_encoding(job++, rig, RADDLE_METHOD_ZZ_FEATURE_MAP, 100, 4, RADDLE_DTYPE_COMPLEX128);
  describe_encoding(job++, rig, RADDLE_METHOD_ZZ_FEATURE_MAP, 2, 14, C64);
  describe_shard(job++, rig, false);
  describe_shard(job++, rig, true);
  describe_gradient(job++, rig, RADDLE_METHOD_AMPLITUDE, 1000);
  describe_gradient(job++, rig, RADDLE_METHOD_PHASE, 14);
  describe_comparison(job++, rig);
  describe_gram(job++, rig, RADDLE_METHOD_AMPLITUDE, F32);
  describe_gram(job++, rig, RADDLE_METHOD_AMPLITUDE, F64);
  describe_gram(job++, rig, RADDLE_METHOD_ANGLE, F32);
  describe_attention(job++, rig, F32, 40, 1000, 0);
  describe_attention(job++, rig, F16, 128, 4096, 0);
  describe_attention(job++, rig, RADDLE_DTYPE_BFLOAT16, 256, 2048, 64);
  describe_served_attention(job++, rig);
  describe_append(job++, rig);
  describe_merge(job++, rig, 2);
  describe_merge(job++, rig, MOST_PARTS);
  describe_quantising(job++, rig);
  describe_layer(job++, rig, 3, 37, 5);
  describe_layer(job++, rig, 2048, 1024, 2048);
  describe_packed_layer(job++, rig, 4, 4096, 1024);
  describe_chain(job++, rig);
  CHECK(job == rig->jobs + JOBS);
}

// A chain's `create` also takes a stream.
#define raddle_chain_create(context, desc, plan, error) \
  raddle_chain_create(context, desc, job->chain.stream, plan, error)

raddle_status job_plan(Job *job, const raddle_context *context, raddle_error *error) {
#define PLAN(op, one_call) return raddle_##op##_create(context, &job->op.desc, &job->op.plan, error)
  DISPATCH(job, PLAN)
  abort();
}

void job_equip(Job *job, Rig *rig) {
#define EQUIP(op, one_call)                                                                 \
  raddle_##op##_info op##_info = {.struct_size = sizeof op##_info};                         \
  CALL(raddle_##op##_get_info, job->op.plan, &op##_info);                                   \
  CALL(raddle_##op##_get_choice, job->op.plan, &job->op.args, &choice);                     \
  CHECK(choice.workspace_bytes <= op##_info.workspace_bytes);                               \
  job->op.args.workspace_bytes = op##_info.workspace_bytes ? op##_info.workspace_bytes : 1; \
  job->op.args.workspace = carve(rig, job->op.args.workspace_bytes);                        \
  job->workspace = &job->op.args.workspace
  raddle_choice choice = {.struct_size = sizeof choice};
  DISPATCH(job, EQUIP)
}

raddle_status job_run(const Job *job, void *stream, raddle_error *error) {
#define RUN(op, one_call) return raddle_##op##_run(job->op.plan, &job->op.args, stream, error)
  DISPATCH(job, RUN)
  abort();
}

// A one-call chain ends its packed layers as `destroy` does, which tells no one of a failure. So
// the calls that only prepare for a release count as releases here. Plans and runs get no such
// leave.
static raddle_status apply_chain(const raddle_context *context, const raddle_chain_desc *desc,
                                 const raddle_chain_args *args, void *stream, raddle_error *error) {
  const raddle_status status = raddle_apply_chain(context, desc, args, stream, error);
  const char *victim = mock_fault.victim;
  if (victim && (binds_the_device(victim) || strstr(victim, "CaptureMode")))
    mock_fault.may_go_unreported = true;
  return status;
}

raddle_status job_one_call(const Job *job, const raddle_context *context, void *stream,
                           raddle_error *error) {
#define ONE_CALL(op, one_call)      \
  bare.op.args.workspace = NULL;    \
  bare.op.args.workspace_bytes = 0; \
  return one_call(context, &bare.op.desc, &bare.op.args, stream, error)
  Job bare = *job;
  bare.encoder.args.report = bare.attention.args.report = NULL;
  bare.vjp.args.report = bare.comparer.args.report = NULL;
  bare.quantiser.args.report = bare.linear.args.report = bare.chain.args.report = NULL;
  DISPATCH(job, ONE_CALL)
  abort();
}

void job_destroy(Job *job) {
#define END(op, one_call)                       \
  DESTROY(raddle_##op##_destroy, job->op.plan); \
  job->op.plan = NULL
  DISPATCH(job, END)
}
