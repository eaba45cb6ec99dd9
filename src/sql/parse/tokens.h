#pragma once

#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "upwell/value.h"

namespace upwell::sql {

inline constexpr size_t kMaxStatementBytes = 256 << 20;

struct Token {
  enum class Kind { kWord, kQuotedName, kText, kNumber, kSymbol };
  Kind kind;
  std::string_view text;
};

// DuckDB's tokens of `sql`, without comments. Sets `ends_in_comment` if a block comment is open.
std::vector<Token> Tokenize(const std::string& sql, bool* ends_in_comment = nullptr);
// Whether they may set a password or create a secret, even with a typing mistake.
bool MayHoldSecret(const std::vector<Token>& tokens);

// A name of one to three parts, as it was written.
using NameParts = std::vector<std::string>;
// No value means NULL or DEFAULT.
using Assignment = std::pair<std::string, std::optional<std::string>>;

// Reads one of Upwell's own statements. Words are keywords or symbols, and match in any case.
class Tokens {
 public:
  using Words = std::initializer_list<std::string_view>;

  // Both must outlive the reader.
  Tokens(const std::string& sql, const Parameters& parameters);

  const Parameters& parameters() const { return parameters_; }
  bool AtEnd() const { return next_ == tokens_.size(); }
  bool EndsAfter(size_t count) const { return next_ + count == tokens_.size(); }
  bool Peek(Words words, size_t ahead = 0) const;
  bool StartsWithAny(Words alternatives) const;
  // Consumes the words if they come next.
  bool Accept(Words words);
  void Expect(Words words);
  void ExpectEnd() const;
  void Rewind() { next_ = 0; }
  // Whether the words stand together anywhere ahead, outside brackets.
  bool HasOutsideBrackets(Words words) const { return FindOutsideBrackets(words) < tokens_.size(); }
  // How many values `?` and `$1` ask for.
  size_t CountParameters() const;
  // Whether this reader has consumed the value at that index.
  bool HasTaken(size_t parameter) const { return taken_.contains(parameter); }
  // If so, no message may quote the statement.
  bool MayHoldPassword() const;

  const Token& Next() { return tokens_.at(next_++); }
  std::string Identifier();
  NameParts Name();
  // A literal, a bare word or a parameter, as text.
  std::optional<std::string> Literal();
  // Text in quotes, or a parameter.
  std::string QuotedText();
  int64_t Integer();
  // `a = 1, b = 2`, in parentheses or not.
  std::vector<Assignment> Assignments();
  // `WITH (a = 1, b = 2)`, if it comes next.
  std::vector<Assignment> WithOptions();
  // The text from here up to `stop` outside brackets, or to the end.
  std::string TextUntil(Words stop = {});

  [[noreturn]] void Fail(std::string_view expected) const;

 private:
  size_t FindOutsideBrackets(Words words) const;
  // Consumes `?`, `$1` or `$name` if it comes next, and gives its value.
  const Value* AcceptParameter();

  const std::string& sql_;
  const Parameters& parameters_;
  std::vector<Token> tokens_;
  size_t next_ = 0;
  size_t next_parameter_ = 0;
  std::set<size_t> taken_;
};

}  // namespace upwell::sql
