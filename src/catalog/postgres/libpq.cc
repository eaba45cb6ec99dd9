#include "catalog/postgres/libpq.h"

#include <dlfcn.h>

#include "base/text.h"
#include "upwell/error.h"

namespace upwell::postgres_catalog {
namespace {

void* Require(void* loaded) {
  if (loaded != nullptr) return loaded;
  throw StorageError(
      Concat("A PostgreSQL catalog needs PostgreSQL's client library. Install it "
             "(libpq5 on Debian). ",
             dlerror()));
}

Libpq Load() {
  void* library = Require(dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL));
  Libpq functions{};
#define UPWELL_LOAD(name) \
  functions.name = reinterpret_cast<decltype(functions.name)>(Require(dlsym(library, #name)));
  UPWELL_LIBPQ_FUNCTIONS(UPWELL_LOAD)
#undef UPWELL_LOAD
  return functions;
}

}  // namespace

const Libpq& Pq() {
  static const Libpq kFunctions = Load();
  return kFunctions;
}

}  // namespace upwell::postgres_catalog
