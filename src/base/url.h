#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace upwell {

// In lower case. Empty if the text does not begin with "name://".
std::string SchemeOf(std::string_view text);

// The parts of "scheme://login@place?name=value&…", none of them decoded.
struct Url {
  // Throws, without quoting the text, if a password in it could be taken for something else.
  static Url Split(std::string_view text);

  std::string scheme;
  std::string login;
  std::string place;
  std::vector<std::pair<std::string, std::string>> parameters;

  std::string ToString() const;
};

}  // namespace upwell
