#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sql/client.h"

namespace upwell::sql {

struct BoundView {
  ViewDefinition definition;
  std::vector<Field> fields;  // Without ids.
};

// Binds the query in the user's session. Refuses sources that would not be there for a refresh.
BoundView BindNewView(Client& client, const std::string& query);

// Call after an object has been replaced or has changed shape. Throws, naming the view, if one that
// uses it no longer binds, and otherwise marks those as needing a full refresh. If only some
// `columns` have changed, it marks only the views that read one.
void RebindViewsUsing(Client& client, const Object& object,
                      const std::vector<FieldId>& columns = {});

// A client that sees the sources as the view's query names them, with its owner's rights.
std::shared_ptr<Client> BorrowForView(Engine& engine, Transaction& transaction, Monitor& monitor,
                                      const Object& view);

}  // namespace upwell::sql
