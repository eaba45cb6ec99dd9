#include "derived/function_definition.h"

#include "base/text.h"
#include "upwell/sqlstate.h"

namespace upwell {

void FunctionDefinition::SaveIn(Object& function) const {
  function.definition = ToBytes(*this);
  function.options["fingerprint"] = spec.fingerprint;
}

const std::string& FingerprintOf(const Object& function) {
  return function.options.at("fingerprint");
}

std::vector<ObjectPtr> FunctionsCalledBy(const Computation& computation) {
  std::vector<ObjectPtr> functions = computation.pinned;
  std::erase_if(functions,
                [](const ObjectPtr& used) { return used->kind != ObjectKind::kFunction; });
  return functions;
}

bool IsTrusted(Store& store, const std::string& fingerprint) {
  // Only this process's own settings count: a database cannot vouch for itself.
  return OptionReader(SettingSpecs(), store.config().overrides).Flag("functions.run_stored") ||
         store.functions().Of(fingerprint).is_registered;
}

bool IsFailureToLoad(const std::exception& error) {
  const auto* known = dynamic_cast<const Error*>(&error);
  return known != nullptr && known->sqlstate() == sqlstate::kCouldNotLoad;
}

std::vector<FunctionUse> ColumnsCalling(Transaction& transaction, const Object& function) {
  std::vector<FunctionUse> uses;
  for (const ObjectPtr& table : transaction.objects().OfKind(ObjectKind::kTable)) {
    if (table->column_options.empty()) continue;
    SchemaPtr schema = transaction.Table(table->id)->schema;
    for (const Field* field : schema->Computed()) {
      for (const ObjectPtr& pinned : field->Recipe().pinned) {
        if (pinned->id != function.id) continue;
        uses.push_back({Concat(table->name.ToString(), ".", field->name), pinned, table});
      }
    }
  }
  return uses;
}

}  // namespace upwell
