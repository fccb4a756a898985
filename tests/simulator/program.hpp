#pragma once

#include "machine.hpp"

namespace simulator {

/// A module whose statements have become actions.
class Program {
 public:
  /// Throws a Fault for a statement that the simulator lacks.
  explicit Program(std::string_view ptx);

  const Module& module() const { return module_; }

  /// Runs about so many of a warp's instructions, or fewer if all its lanes come to rest. Returns how many it ran.
  int run(Warp& warp, int most) const;

 private:
  struct Instruction {
    Action action;
    size_t target;
    bool needs_whole_warp;
  };

  Instruction decoded(const Statement& statement) const;
  /// Runs the first strand until it splits, rests or reaches `meeting`.
  void advance(Warp& warp, size_t meeting, int& left) const;
  /// Moves those of the first strand's lanes that ran an instruction which does not lead to the next.
  void divert(Warp& warp, Flow flow, Mask lanes) const;

  Module module_;
  std::vector<Instruction> instructions_;
};

}  // namespace simulator
