// One step of one hidden unit. recurrence_functions.hpp lists the functions here and before.

#define TIME_OF(step, steps, direction) (IS_REVERSED || (direction) == 1 ? (steps) - 1 - (step) : (step))

INLINE float4 OWN(gates)(INDEX time, INDEX sample, INDEX direction, INDEX unit, PARAMETERS) {
  float gates[4] = {0};
#pragma unroll
  for (int gate = 0; gate < GATES; ++gate) gates[gate] = OWN(gate)(time, sample, direction, gate, unit, ARGUMENTS);
  return (float4)(gates[0], gates[1], gates[2], gates[3]);
}

INLINE float2 OWN(first_states)(INDEX sample, INDEX direction, INDEX unit, PARAMETERS) {
  return (float2)(OWN(first_state)(0, sample, direction, unit, ARGUMENTS),
                  OWN(first_state)(STATES - 1, sample, direction, unit, ARGUMENTS));
}

INLINE void OWN(store_states)(float2 state, INDEX steps, INDEX sample, INDEX direction, INDEX unit, PARAMETERS) {
  OWN(store)(state.x, steps, sample, direction, unit, ARGUMENTS);
  if (STATES == 2) OWN(store)(state.y, steps + 1, sample, direction, unit, ARGUMENTS);
}

INLINE float2 OWN(advance)(float2 state, float4 gates, float4 sums, float bias) {
  const float4 both = gates + sums;
  if (GATES == 1) return TANH(both.x);
  if (GATES == 3) {
    const float update = SIGMOID(both.x);
    return (1 - update) * TANH(gates.z + SIGMOID(both.y) * (sums.z + bias)) + update * state.x;
  }
  const float cell = SIGMOID(both.z) * state.y + SIGMOID(both.x) * TANH(both.w);
  return (float2)(SIGMOID(both.y) * TANH(cell), cell);
}
