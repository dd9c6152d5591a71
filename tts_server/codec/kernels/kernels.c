/* The kernels of base.py, as C for a CPU and as CUDA for a GPU.

   A task takes BAND channels through up to `run` places in time. BAND is set when this is compiled. On a CPU the band
   is wide, and the loops over it become vector instructions. On a GPU it is one channel, and each task is a thread. */

#define TAPS 7

typedef long long Index;

/* Shaped (streams, time, channels), and contiguous within a stream. `data` is null for a tensor that is absent. */
typedef struct {
    char *data;
    Index stream_stride, item_size;
} Tensor;

/* compiled.py fills this in, field by field. */
typedef struct {
    Tensor past, main, side, gain, next_past, spans;
    Tensor output, input_scale, output_scale, bypass, taps, bias;
    Index rate, lag, past_length, length, channels;
    Index neighbours, dilation, run, runs, tasks;
} Call;

/* Its places are `first`, `first + dilation` and so on. */
typedef struct {
    Index stream, first, channel;
} Task;

#ifdef __CUDACC__

#define INLINE static __device__ __forceinline__
#define KERNEL(name)                                                         \
    extern "C" __global__ void name(const Call call) {                       \
        unsigned number = blockIdx.x * blockDim.x + threadIdx.x;             \
        if (number < call.tasks) name##_task(&call, task_of(&call, number)); \
    }

INLINE void prefetch(const char *bytes, Index count) {}

/* A GPU's 16-bit type is float16. */
INLINE float widen(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE unsigned short narrow(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#else

#define INLINE static inline __attribute__((always_inline))
#define KERNEL(name)                                                        \
    void name(const Call *shared, int threads) {                            \
        const Call call = *shared;                                          \
        _Pragma("omp parallel for num_threads(threads) firstprivate(call)") \
        for (unsigned number = 0; number < call.tasks; number++)            \
            name##_task(&call, task_of(&call, number));                     \
    }

INLINE void prefetch(const char *bytes, Index count) {
    for (int line = 0; line < count; line += 64) __builtin_prefetch(bytes + line);
}

/* A CPU's 16-bit type is bfloat16: the upper half of a float32. */
typedef union {
    unsigned bits;
    float value;
} Word;

INLINE float widen(unsigned short bits) { return (Word){.bits = (unsigned)bits << 16}.value; }

INLINE unsigned short narrow(float value) { return ((Word){.value = value}.bits + 0x8000) >> 16; }

#endif

#define FOR_BAND(c) for (int c = 0; c < BAND; c++)

/* Tasks count through bands first, so that neighbouring threads of a GPU touch neighbouring bytes. */
INLINE Task task_of(const Call *call, unsigned number) {
    unsigned bands = call->channels / BAND, phases = call->dilation, runs = call->runs;
    unsigned band = number % bands, phase = number / bands % phases, run = number / bands / phases;
    Task task = {run / runs, run % runs * call->run * phases + phase, band * BAND};
    return task;
}

/* Where the task's band lies at a place. It also asks for a later place, since a CPU cannot foresee such strides. */
INLINE void *band_at(const Call *call, Task task, Tensor tensor, Index place, int item_size) {
    char *band = tensor.data + (task.stream * tensor.stream_stride + place * call->channels + task.channel) * item_size;
    prefetch(band + 3 * call->dilation * call->channels * item_size, BAND * item_size);
    return band;
}

INLINE void load(const Call *call, Task task, Tensor tensor, Index place, float *values) {
    if (tensor.item_size == 2) {
        const unsigned short *band = (unsigned short *)band_at(call, task, tensor, place, 2);
        FOR_BAND(c) values[c] = widen(band[c]);
    } else {
        const float *band = (float *)band_at(call, task, tensor, place, 4);
        FOR_BAND(c) values[c] = band[c];
    }
}

INLINE void store(const Call *call, Task task, Tensor tensor, Index place, const float *values) {
    if (tensor.item_size == 2) {
        unsigned short *band = (unsigned short *)band_at(call, task, tensor, place, 2);
        FOR_BAND(c) band[c] = narrow(values[c]);
    } else {
        float *band = (float *)band_at(call, task, tensor, place, 4);
        FOR_BAND(c) band[c] = values[c];
    }
}

INLINE int is_outside_stream(const Call *call, Task task, Index place) {
    if (!call->spans.data) return 0;
    const Index *span = (Index *)call->spans.data + task.stream * call->spans.stream_stride;
    Index in_stream = span[0] * call->rate - call->lag + place;
    return in_stream < 0 || in_stream >= span[1] * call->rate;
}

/* One place of the Window in signals.py. */
INLINE void read_window(const Call *call, Task task, Index place, float *values) {
    Index in_signal = place - call->past_length;
    if (is_outside_stream(call, task, place)) {
        FOR_BAND(c) values[c] = 0;
    } else if (in_signal < 0) {
        load(call, task, call->past, place, values);
    } else {
        load(call, task, call->main, in_signal, values);
        if (call->side.data) {
            const float *gains = (float *)call->gain.data;
            float side[BAND], gain = gains ? gains[task.stream * call->gain.stream_stride + in_signal] : 1;
            load(call, task, call->side, in_signal, side);
            FOR_BAND(c) values[c] += side[c] * gain;
        }
    }
    if (place >= call->length) store(call, task, call->next_past, place - call->length, values);
}

/* x + sin(x)^2. The sine's square repeats with each half turn, and near zero the polynomial is as exact as float32. */
INLINE float snake_of(float x) {
    const float pi = 3.14159265f, rounder = 12582912.0f; /* A sum of this size has no bits left for a fraction. */
    float half_turns = (x * (1 / pi) + rounder) - rounder;
    float angle = x - half_turns * pi, square = angle * angle;
    float total = -3.63156785e-06f * square + 0.00013935229f;
    total = total * square - 0.00317240458f;
    total = total * square + 0.0444431828f;
    total = total * square - 0.333333068f;
    total = total * square + 0.999999991f;
    return total * square + x;
}

INLINE void load_scales(const Call *call, Task task, float *input_scale, float *output_scale) {
    FOR_BAND(c) input_scale[c] = ((float *)call->input_scale.data)[task.channel + c];
    FOR_BAND(c) output_scale[c] = ((float *)call->output_scale.data)[task.channel + c];
}

INLINE void snake_task(const Call *call, Task task) {
    Index places = call->past_length + call->length, rows = places - call->neighbours + 1;
    float values[BAND], input_scale[BAND], output_scale[BAND];
    load_scales(call, task, input_scale, output_scale);
    for (Index place = task.first; place < task.first + call->run && place < places; place++) {
        read_window(call, task, place, values);
        FOR_BAND(c) values[c] = snake_of(values[c] * input_scale[c]) * output_scale[c];
        for (Index neighbour = 0; neighbour < call->neighbours; neighbour++) {
            Index row = place - neighbour;
            if (row >= 0 && row < rows) store(call, task, call->output, row * call->neighbours + neighbour, values);
        }
    }
}
KERNEL(snake)

/* A filter with a dilation of d is d filters without one, each on its own phase of the signal. */
INLINE void snake_filter_snake_task(const Call *call, Task task) {
    /* Copies, since the compiler must assume that each store changes the originals, and would load them again. */
    float taps[TAPS][BAND], bias[BAND];
    for (int tap = 0; tap < TAPS; tap++) {
        FOR_BAND(c) taps[tap][c] = ((float *)call->taps.data)[tap * call->channels + task.channel + c];
    }
    FOR_BAND(c) bias[c] = ((float *)call->bias.data)[task.channel + c];

    Index reach = TAPS / 2 * call->dilation, end = task.first + call->run * call->dilation;
    if (end > call->length) end = call->length;

    /* sums[n] is an output that has had its taps up to n. */
    float sums[TAPS][BAND] = {{0}}, values[BAND], results[BAND], input_scale[BAND], output_scale[BAND];
    load_scales(call, task, input_scale, output_scale);
    for (Index place = task.first; place < end + 2 * reach; place += call->dilation) {
        read_window(call, task, place, values);
        if (place - reach >= task.first && place - reach < end) store(call, task, call->bypass, place - reach, values);
        FOR_BAND(c) values[c] = snake_of(values[c] * input_scale[c]);
        for (int tap = TAPS - 1; tap > 0; tap--) {
            FOR_BAND(c) sums[tap][c] = sums[tap - 1][c] + taps[tap][c] * values[c];
        }
        FOR_BAND(c) sums[0][c] = bias[c] + taps[0][c] * values[c];
        if (place - 2 * reach >= task.first) {
            FOR_BAND(c) results[c] = snake_of(sums[TAPS - 1][c]) * output_scale[c];
            store(call, task, call->output, place - 2 * reach, results);
        }
    }
}
KERNEL(snake_filter_snake)
