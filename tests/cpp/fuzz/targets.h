#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace upwell::test {

// One of our parsers. It must take any bytes, and throw nothing but upwell::Error.
struct FuzzTarget {
  std::vector<std::string> seeds;
  std::function<void(std::string_view)> parse;
};

// By name. Each is made when it is called for.
const std::map<std::string, FuzzTarget (*)()>& FuzzTargets();

}  // namespace upwell::test
