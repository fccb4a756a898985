#include "ptx.hpp"

#include <cctype>
#include <cstring>
#include <ranges>
#include <set>
#include <utility>

namespace simulator {
namespace {

/// Words and single marks, without comments.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { take(); }

  std::string_view next() const { return next_; }
  int line() const { return line_; }

  std::string_view take() {
    while (!rest_.empty() && (std::isspace(rest_[0]) != 0 || rest_.starts_with("//"))) {
      line_ += rest_[0] == '\n' ? 1 : 0;
      rest_.remove_prefix(rest_[0] == '/' ? std::min(rest_.find('\n'), rest_.size()) : 1);
    }
    size_t length = 0;
    while (length < rest_.size() && (is_in_word(rest_[length]) || rest_.substr(length).starts_with("::")))
      length += rest_[length] == ':' ? 2 : 1;
    const std::string_view token = rest_.substr(0, std::max<size_t>(length, 1));
    rest_.remove_prefix(token.size());
    if (token.empty() && next_.empty() && line_ > 1) throw Fault("the program ends too soon");
    return std::exchange(next_, token);
  }

  bool accept(std::string_view token) { return next_ == token && !take().empty(); }
  void expect(std::string_view token) {
    if (!accept(token)) throw Fault("line {} has \"{}\" for \"{}\"", line_, next_, token);
  }

  bool is_at_number() const { return next_ == "-" || (!next_.empty() && std::isdigit(next_[0]) != 0); }
  /// A float is given by its bits.
  uint64_t number() {
    if (accept("-")) return -number();
    const std::string digits(take());
    const bool is_float = digits.starts_with("0f") || digits.starts_with("0d");
    return is_float ? std::stoull(digits.substr(2), nullptr, 16) : std::stoull(digits, nullptr, 0);
  }

 private:
  static bool is_in_word(char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_$%.").find(letter) != std::string_view::npos;
  }

  std::string_view rest_;
  std::string_view next_;
  int line_ = 1;
};

class Reader {
 public:
  Reader(std::string_view text, Module& module) : tokens_(text), module_(module), scopes_(1) {
    for (Slot slot = 0; const std::string_view name : kSpecialRegisters) scopes_[0].slots[name] = slot++;
  }

  void read() {
    while (!tokens_.next().empty()) {
      const std::string_view word = tokens_.take();
      if (word == ".entry" || word == ".func") {
        function(word == ".entry");
      } else if (word == ".version" || word == ".target" || word == ".address_size" || word == ",") {
        tokens_.take();
      } else if (word != ".visible" && word != ".weak" && word != ".extern") {
        variable(word);
        tokens_.expect(";");
      }
    }
  }

 private:
  struct Scope {
    std::map<std::string_view, Slot> slots;
    std::map<std::string_view, Parameter> parameters;
    std::map<std::string_view, size_t> labels;
    std::multimap<std::string_view, size_t> branches;  ///< Statements, by the labels that they still lack.
  };

  Slot constant(uint64_t value) {
    const auto [known, is_new] = constants_.try_emplace(value, ~static_cast<Slot>(module_.constants.size()));
    if (is_new) module_.constants.emplace_back().fill(value);
    return known->second;
  }

  Parameter variable(std::string_view space) {
    uint32_t alignment = 1;
    uint32_t element = 0;
    bool is_pointer = false;
    while (tokens_.next().starts_with('.')) {
      const std::string_view word = tokens_.take();
      is_pointer |= word == ".ptr";
      if (word == ".align") alignment = tokens_.number();
      if (const std::optional<Type> type = Type::named(word.substr(1))) element = type->bits / 8;
    }
    const std::string_view name = tokens_.take();
    uint32_t bytes = element;
    if (tokens_.accept("[")) {
      bytes *= tokens_.number();
      tokens_.expect("]");
    }
    if (space == ".global" || space == ".const") {
      scopes_.back().slots[name] = constant(table(bytes, element));
      return {};
    }
    if (space != ".shared" && space != ".local" && space != ".param") throw Fault("there is no space {}", space);
    uint32_t& end = space == ".shared" ? module_.shared_bytes : module_.local_bytes;
    alignment = std::max(alignment, element);
    const uint32_t start = (end + alignment - 1) / alignment * alignment;
    end = start + bytes;
    scopes_.back().slots[name] = constant(start);
    return scopes_.back().parameters[name] = {start, bytes, is_pointer};
  }

  uint64_t table(uint32_t bytes, uint32_t element) {
    const std::span<std::byte> contents = module_.tables.emplace_back(bytes).bytes();
    std::ranges::fill(contents, std::byte{});
    if (tokens_.accept("=")) {
      const bool is_list = tokens_.accept("{");
      for (size_t offset = 0; offset == 0 || (offset < bytes && tokens_.accept(",")); offset += element) {
        const uint64_t value = tokens_.number();
        std::memcpy(&contents[offset], &value, element);
      }
      if (is_list) tokens_.expect("}");
    }
    return address_of(contents.data());
  }

  void list_until(std::string_view end, const auto& read_one) {
    while (!tokens_.accept(end)) {
      read_one();
      tokens_.accept(",");
    }
  }

  void function(bool is_kernel) {
    scopes_.emplace_back();
    Function found{.start = module_.statements.size(), .is_kernel = is_kernel, .caller = module_.registers++};
    const auto parameter = [&] { found.parameters.push_back(variable(tokens_.take())); };
    found.has_result = tokens_.accept("(");
    if (found.has_result) list_until(")", parameter);
    function_ = tokens_.take();
    if (tokens_.accept("(")) list_until(")", parameter);
    while (tokens_.next() != ";" && tokens_.next() != "{") tokens_.take();
    if (tokens_.take() == "{") {
      block();
      module_.functions.emplace(function_, found);
    }
    scopes_.pop_back();
  }

  void block() {
    scopes_.emplace_back();
    while (!tokens_.accept("}")) {
      const std::string_view word = tokens_.take();
      if (word == "{") {
        block();
      } else if (word == ".reg") {
        registers();
      } else if (word == ".pragma") {
        list_until(";", [&] { tokens_.take(); });
      } else if (word.starts_with('.')) {
        variable(word);
      } else if (tokens_.accept(":")) {
        scopes_.back().labels[word] = module_.statements.size();
      } else if (word != ";") {
        statement(word);
      }
    }
    const Scope ended = std::move(scopes_.back());
    scopes_.pop_back();
    for (const auto& [label, branch] : ended.branches) {
      if (!ended.labels.contains(label)) throw Fault("there is no label {}", label);
      module_.statements[branch].target = ended.labels.at(label);
    }
  }

  /// Those of a numbered range, as in %r<9>, get their slots when they are first used.
  void registers() {
    const bool are_predicates = tokens_.take() == ".pred";
    list_until(";", [&] {
      const std::string_view name = tokens_.take();
      if (tokens_.accept("<")) {
        list_until(">", [&] { tokens_.take(); });
      } else {
        if (are_predicates) named_predicates_.insert(module_.registers);
        scopes_.back().slots[name] = module_.registers++;
      }
    });
  }

  Slot slot() {
    if (tokens_.is_at_number()) return constant(tokens_.number());
    const std::string_view name = tokens_.take();
    for (const Scope& scope : std::views::reverse(scopes_)) {
      if (const auto found = scope.slots.find(name); found != scope.slots.end()) return found->second;
    }
    if (!name.starts_with('%') || std::isdigit(name.back()) == 0)
      throw Fault("line {} has the unknown name {}", tokens_.line(), name);
    return scopes_[1].slots[name] = module_.registers++;
  }

  void extend(Operand& operand) {
    if (tokens_.accept("{")) return list_until("}", [&] { extend(operand); });
    if (tokens_.accept("[")) return list_until("]", [&] { extend(operand); });
    operand.slots.push_back(slot());
    operand.is_predicate = named_predicates_.contains(operand.slots[0]);
    if (tokens_.accept("|")) operand.slots.push_back(slot());
    if (tokens_.accept("+")) operand.offset = static_cast<int64_t>(tokens_.number());
  }

  void statement(std::string_view word) {
    Statement found{.line = tokens_.line(), .function = std::string(function_)};
    if (word == "@") {
      found.is_guard_negated = tokens_.accept("!");
      found.guard = slot();
      word = tokens_.take();
    }
    for (const auto part : std::views::split(word, '.')) found.name.emplace_back(part.begin(), part.end());
    list_until(";", [&] {
      if (found.name[0] == "bra") {
        scopes_.back().branches.emplace(tokens_.take(), module_.statements.size());
      } else if (found.name[0] != "call") {
        extend(found.operands.emplace_back());
      } else if (tokens_.accept("(")) {
        list_until(")", [&] { found.parameters.push_back(scopes_.back().parameters.at(tokens_.take())); });
      } else {
        found.callee = tokens_.take();
      }
    });
    module_.statements.push_back(std::move(found));
  }

  Tokens tokens_;
  Module& module_;
  std::vector<Scope> scopes_;  ///< The module's, a function's, and then its blocks'.
  std::string_view function_;
  std::map<uint64_t, Slot> constants_;
  std::set<Slot> named_predicates_;
};

}  // namespace

std::optional<Type> Type::named(std::string_view name) {
  static const std::map<std::string_view, Type> kTypes{
      {"pred", {'u', 1}}, {"b8", {'b', 8}},    {"b16", {'b', 16}},   {"b32", {'b', 32}},   {"b64", {'b', 64}},
      {"u8", {'u', 8}},   {"u16", {'u', 16}},  {"u32", {'u', 32}},   {"u64", {'u', 64}},   {"s8", {'s', 8}},
      {"s16", {'s', 16}}, {"s32", {'s', 32}},  {"s64", {'s', 64}},   {"f16", {'f', 16}},   {"f32", {'f', 32}},
      {"f64", {'f', 64}}, {"tf32", {'f', 32}}, {"f16x2", {'f', 16}}, {"u16x2", {'u', 16}}, {"s16x2", {'s', 16}}};
  const auto found = kTypes.find(name);
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

Type Statement::type(int from_end) const {
  for (const std::string& part : std::views::reverse(name)) {
    const std::optional<Type> type = Type::named(part);
    if (type && from_end-- == 0) return *type;
  }
  throw Fault("it lacks a type");
}

Module::Module(std::string_view text) { Reader(text, *this).read(); }

}  // namespace simulator
