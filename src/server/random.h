#pragma once

#include <cstddef>
#include <string>

namespace upwell::server {

// Unguessable digits and small letters, of five bits each.
std::string RandomToken(size_t length);

}  // namespace upwell::server
