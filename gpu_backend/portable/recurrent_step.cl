// One step of a recurrence in each round, over the functions of recurrence_functions.hpp. Between rounds, the states rest
// in the rows of the result that they end in.
//
// A work-item has UNITS neighbouring units, which divide HIDDEN, of SAMPLES samples in one direction. The host also
// defines STEPS, ALL_SAMPLES and DIRECTIONS.

__kernel void OWN(run)(KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  const INDEX step = get_global_id(1), item = get_global_id(0);
  const INDEX first_unit = item % (HIDDEN / UNITS) * UNITS, direction = item / (HIDDEN / UNITS) % DIRECTIONS;
  const INDEX first_sample = item / (HIDDEN / UNITS) / DIRECTIONS * SAMPLES;
  if (first_sample >= ALL_SAMPLES) return;
  const INDEX time = TIME_OF(step, STEPS, direction), before = TIME_OF(step - 1, STEPS, direction);

  float sums[SAMPLES][4][UNITS] = {{{0}}};
#pragma unroll 4
  for (INDEX depth = 0; depth < HIDDEN; ++depth) {
#pragma unroll
    for (int which = 0; which < SAMPLES; ++which) {
      const INDEX sample = min(first_sample + which, (INDEX)(ALL_SAMPLES - 1));
      const float output = step == 0 ? OWN(first_state)(0, sample, direction, depth, ARGUMENTS)
                                     : OWN(load)(before, sample, direction, depth, ARGUMENTS);
#pragma unroll
      for (int sum = 0; sum < GATES * UNITS; ++sum) {
        sums[which][sum / UNITS][sum % UNITS] +=
            output * OWN(weight)(direction, depth, sum / UNITS, first_unit + sum % UNITS, ARGUMENTS);
      }
    }
  }

  // Written out, the cells would be most of the program.
  float4 totals[SAMPLES * UNITS];
#pragma unroll
  for (int cell = 0; cell < SAMPLES * UNITS; ++cell) {
    const int which = cell / UNITS, unit = cell % UNITS;
    totals[cell] = (float4)(sums[which][0][unit], sums[which][1][unit], sums[which][2][unit], sums[which][3][unit]);
  }
#pragma unroll 1
  for (int cell = 0; cell < SAMPLES * UNITS && first_sample + cell / UNITS < ALL_SAMPLES; ++cell) {
    const INDEX sample = first_sample + cell / UNITS, unit = first_unit + cell % UNITS;
    float2 state = step == 0 ? OWN(first_states)(sample, direction, unit, ARGUMENTS)
                             : (float2)(OWN(load)(STEPS, sample, direction, unit, ARGUMENTS),
                                        OWN(load)(STEPS + STATES - 1, sample, direction, unit, ARGUMENTS));
    if ((long)time < OWN(length)(sample, ARGUMENTS)) {
      state = OWN(advance)(state, OWN(gates)(time, sample, direction, unit, ARGUMENTS), totals[cell],
                           OWN(bias)(direction, unit, ARGUMENTS));
    }
    OWN(store)(state.x, time, sample, direction, unit, ARGUMENTS);
    OWN(store_states)(state, STEPS, sample, direction, unit, ARGUMENTS);
  }
}
