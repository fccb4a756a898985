#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

namespace infer {

/// Lists the data members of a type, which C++20 offers only through structured bindings.
///
/// An aggregate needs nothing for this. A class befriends `Members`, and has a default constructor and the number
/// `kMembers`. Both may be private, and a wrong number does not compile.
class Members {
 public:
  /// A tuple of references.
  template <class Type>
  static auto of(Type& object) {
    return tie(object, Count<count<std::remove_const_t<Type>>()>());
  }

  template <class Type, class... Values>
  static Type make(Values&&... values) {
    if constexpr (std::is_aggregate_v<Type>) {
      return {std::forward<Values>(values)...};
    } else {
      Type object;
      of(object) = std::forward_as_tuple(std::forward<Values>(values)...);
      return object;
    }
  }

 private:
  static constexpr size_t kMost = 22;

  template <size_t Number>
  using Count = std::integral_constant<size_t, Number>;

  template <size_t Place>
  struct Anything {
    template <class Type>
    operator Type() const;  // NOLINT(*-explicit-*)
  };

  template <class Type, size_t... Places>
  static constexpr bool takes(std::index_sequence<Places...> /*places*/) {
    return requires { Type{Anything<Places>()...}; };
  }

  /// An aggregate has as many members as it takes initialisers at most.
  template <class Type, size_t Most = kMost>
  static constexpr size_t count() {
    if constexpr (!std::is_aggregate_v<Type>) {
      return Type::kMembers;
    } else if constexpr (takes<Type>(std::make_index_sequence<Most>())) {
      return Most;
    } else {
      return count<Type, Most - 1>();
    }
  }

  static std::tuple<> tie(auto& /*object*/, Count<0> /*count*/) { return {}; }
#define INFER_TIE(number, ...)                             \
  static auto tie(auto& object, Count<number> /*count*/) { \
    auto& [__VA_ARGS__] = object;                          \
    return std::tie(__VA_ARGS__);                          \
  }
  INFER_TIE(1, a)
  INFER_TIE(2, a, b)
  INFER_TIE(3, a, b, c)
  INFER_TIE(4, a, b, c, d)
  INFER_TIE(5, a, b, c, d, e)
  INFER_TIE(6, a, b, c, d, e, f)
  INFER_TIE(7, a, b, c, d, e, f, g)
  INFER_TIE(8, a, b, c, d, e, f, g, h)
  INFER_TIE(9, a, b, c, d, e, f, g, h, i)
  INFER_TIE(10, a, b, c, d, e, f, g, h, i, j)
  INFER_TIE(11, a, b, c, d, e, f, g, h, i, j, k)
  INFER_TIE(12, a, b, c, d, e, f, g, h, i, j, k, l)
  INFER_TIE(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  INFER_TIE(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  INFER_TIE(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  INFER_TIE(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  INFER_TIE(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  INFER_TIE(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  INFER_TIE(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  INFER_TIE(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
  INFER_TIE(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
  INFER_TIE(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
#undef INFER_TIE
};

}  // namespace infer
