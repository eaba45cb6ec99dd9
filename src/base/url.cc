#include "base/url.h"

#include <algorithm>

#include "base/text.h"
#include "upwell/error.h"
#include "upwell/options.h"

namespace upwell {

std::string SchemeOf(std::string_view text) {
  size_t end = text.find(":/");
  if (end == std::string_view::npos) return "";
  std::string scheme = Lower(text.substr(0, end));
  if (!text.substr(end).starts_with("://")) {
    // As pathlib leaves it. Taken for a path, it would make a directory named after the password.
    if (scheme != "s3" && !scheme.starts_with("postgres")) return "";
    throw InvalidStatementError(
        "A URL has two slashes after its scheme. Give it as text, not as a path.");
  }
  bool is_name = scheme.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+") == scheme.npos;
  return is_name ? scheme : "";
}

Url Url::Split(std::string_view text) {
  Url url{.scheme = SchemeOf(text)};
  text.remove_prefix(url.scheme.size() + 3);
  std::string_view authority = text.substr(0, text.find('/'));
  if (size_t at = authority.find('@'); at != std::string_view::npos) {
    url.login = text.substr(0, at);
    text.remove_prefix(at + 1);
  }
  size_t query = std::min(text.find('?'), text.size());
  url.place = text.substr(0, query);
  bool may_be_password = authority.find_first_of(":@") != std::string_view::npos;
  if (may_be_password &&
      url.place.substr(0, url.login.empty() ? query : url.place.find('/')).find('@') !=
          std::string::npos) {
    throw InvalidStatementError("In a URL's user or password, write @ as %40 and / as %2F.");
  }
  for (text.remove_prefix(query); text.size() > 1;) {
    std::string_view pair = text.substr(1, text.find('&', 1) - 1);
    size_t equals = std::min(pair.find('='), pair.size());
    url.parameters.emplace_back(pair.substr(0, equals),
                                pair.substr(std::min(equals + 1, pair.size())));
    text.remove_prefix(pair.size() + 1);
  }
  return url;
}

std::string Url::ToString() const {
  std::vector<std::string> pairs;
  pairs.reserve(parameters.size());
  for (const auto& [name, value] : parameters) pairs.push_back(name + "=" + value);
  return Concat(scheme, "://", login, login.empty() ? "" : "@", place, pairs.empty() ? "" : "?",
                Join(pairs, "&"));
}

std::string ShownLocation(const std::string& location) {
  if (SchemeOf(location).empty()) return location;
  Url url = Url::Split(location);
  url.login = url.login.substr(0, url.login.find(':'));
  std::erase_if(url.parameters, [](const auto& pair) { return pair.first != "schema"; });
  return url.ToString();
}

}  // namespace upwell
