#include "sql/statements/functions.h"

#include <cmath>

#include "derived/function_definition.h"
#include "sql/convert/types.h"
#include "sql/derive/view_binding.h"
#include "sql/errors.h"
#include "sql/statements/objects.h"

namespace upwell::sql {
namespace {

// Each column that calls a function keeps a copy of it in its table's schema.
constexpr size_t kMaxCodeBytes = 16 << 20;

void CheckResources(const FunctionSpec& spec) {
  auto is_amount = [](double amount) { return amount == 0 || (amount >= 0.001 && amount <= 1e6); };
  if (!is_amount(spec.cpus) || !is_amount(spec.gpus) || spec.cpus + spec.gpus == 0) {
    Refuse("Function ", spec.name,
           " must ask for some CPU or GPU, each 0 or from 0.001 to 1000000.");
  }
  if (spec.gpus > 1 && spec.gpus != std::floor(spec.gpus)) {
    Refuse("Function ", spec.name, " must ask for part of one GPU, or for a whole number of them.");
  }
}

void SpellOutTypes(Client& client, FunctionSpec& spec) {
  auto spell_out = [&](std::string& sql_type) {
    dd::LogicalType type = dd::TransformStringToLogicalType(sql_type, client.context());
    sql_type = MakeField(client.context(), spec.name, type).sql_type;
  };
  client.WithCatalog([&] {
    spell_out(spec.return_type);
    for (std::string& parameter : spec.parameter_types) {
      if (!parameter.empty()) spell_out(parameter);
    }
  });
}

}  // namespace

int64_t CreateFunction(Client& client, FunctionSpec spec) {
  client.access().RequireAdmin("store a function");
  if (spec.name.empty() || spec.fingerprint.empty()) {
    Refuse("A function needs a name and a fingerprint.");
  }
  if (spec.optional_parameters < 0 || spec.optional_parameters > std::ssize(spec.parameter_types)) {
    Refuse("Function ", spec.name, " has fewer parameters than it calls optional.");
  }
  CheckResources(spec);
  if (spec.code.size() > kMaxCodeBytes) {
    throw LimitError(Concat("Function ", spec.name, " and the values that it refers to take ",
                            "more than 16 MiB. Make it a class that loads them in __init__."));
  }
  SpellOutTypes(client, spec);
  Transaction& transaction = client.transaction();
  ObjectName name = client.CurrentCollection();
  name.name = spec.name;
  Object object =
      StartCreating(client, ObjectKind::kFunction, name, dd::OnCreateConflict::REPLACE_ON_CONFLICT)
          .value_or(Object());
  FunctionDefinition definition;
  if (object.id != ObjectId{}) definition = FunctionDefinition::Of(object);
  if (definition.spec.fingerprint != spec.fingerprint) {
    definition = {std::move(spec), definition.version + 1};
    definition.SaveIn(object);
    RebindViewsUsing(client, *transaction.Put(std::move(object)));
  }
  transaction.store().functions().NoteRegistered(definition.spec.fingerprint);
  return definition.version;
}

}  // namespace upwell::sql
