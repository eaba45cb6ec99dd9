#include "sql/errors.h"
#include "sql/parse/names.h"
#include "sql/statements/statements.h"

namespace upwell::sql {
namespace {

// As in PostgreSQL, whose clients cut a longer name short.
constexpr size_t kMaxNameBytes = 63;

ObjectPtr RequireUser(Session& session, const std::string& name) {
  ObjectPtr user = FindUser(session.transaction().objects(), name);
  if (!user) RefuseAs(sqlstate::kUndefinedObject, "User ", name, " does not exist.");
  return user;
}

// Reads [WITH] [PASSWORD '...'] [ADMIN | NOADMIN], in any order.
void ReadAttributes(Session& session, Tokens& tokens, Object& user) {
  tokens.Accept({"WITH"});
  do {
    if (tokens.Accept({"PASSWORD"}) || tokens.Accept({"ENCRYPTED", "PASSWORD"})) {
      SetPassword(user, tokens.QuotedText());
    } else if (bool is_admin = tokens.Accept({"ADMIN"}); is_admin || tokens.Accept({"NOADMIN"})) {
      session.client().access().RequireAdmin("say who is an admin");
      SetAdmin(user, is_admin);
    } else {
      tokens.Fail("PASSWORD, ADMIN or NOADMIN");
    }
  } while (!tokens.AtEnd());
}

// So that no team locks itself out.
void RefuseIfSelf(Session& session, const Object& user, const char* action) {
  if (session.client().access().user_id() != user.id) return;
  Refuse(user.name.name, " is this session's user, so only another admin can ", action, ".");
}

Role ReadRole(Tokens& tokens) {
  for (Role role : kRoles) {
    if (tokens.Accept({RoleName(role)})) return role;
  }
  tokens.Fail("READER, WRITER or OWNER");
}

ObjectPtr ReadTarget(Session& session, Tokens& tokens) {
  const ObjectSet& objects = session.transaction().objects();
  if (tokens.Accept({"WORKSPACE"})) {
    std::string name = tokens.Identifier();
    if (ObjectPtr workspace = objects.Find(ObjectKind::kWorkspace, {name})) return workspace;
    RefuseAs(sqlstate::kUndefinedObject, "Workspace ", name, " does not exist.");
  }
  if (tokens.Accept({"COLLECTION"}) || tokens.Accept({"SCHEMA"})) {
    NameParts parts = tokens.Name();
    ObjectName name{parts.size() == 1 ? session.client().CurrentCollection().workspace : parts[0],
                    parts.back()};
    ObjectPtr collection = objects.Find(ObjectKind::kCollection, name);
    if (collection && parts.size() <= 2) return collection;
    RefuseAs(sqlstate::kUndefinedObject, "Collection ", Join(parts, "."), " does not exist.");
  }
  if (!tokens.Accept({"TABLE"}) && !tokens.Accept({"VIEW"}) &&
      !tokens.Accept({"MATERIALIZED", "VIEW"})) {
    tokens.Fail("WORKSPACE, COLLECTION or TABLE");
  }
  return RequireRelation(session.client(), tokens.Name());
}

// A revocation that leaves the user the role is more likely a mistake than meant.
void GiveNoticeOfOtherGrants(Session& session, const Object& user, Role role,
                             const Object& target) {
  Access remaining(std::make_shared<const ObjectSet>(session.transaction().objects()), user.id);
  if (!remaining.Has(role, target)) return;
  session.Notice(Concat(user.name.name, " still has ", RoleName(role), " on ",
                        target.name.ToString(),
                        remaining.is_admin() ? ", as an admin."
                                             : ", through another grant. SHOW GRANTS lists them."));
}

}  // namespace

CursorPtr CreateUser(Session& session, Tokens& tokens) {
  session.client().access().RequireAdmin("create a user");
  bool if_absent = tokens.Accept({"IF", "NOT", "EXISTS"});
  Object user{.kind = ObjectKind::kUser, .name = {.name = tokens.Identifier()}};
  const std::string& name = user.name.name;
  if (name.size() > kMaxNameBytes ||
      std::ranges::any_of(name, [](unsigned char c) { return c < ' '; })) {
    Refuse("A user's name has ", kMaxNameBytes, " bytes at most, and no control characters.");
  }
  ReadAttributes(session, tokens, user);
  if (user.definition.empty()) Refuse("A user needs a PASSWORD.");
  if (!FindUser(session.transaction().objects(), name)) {
    session.transaction().Put(std::move(user));
  } else if (!if_absent) {
    RefuseAs(sqlstate::kDuplicateObject, "A user named ", name, " already exists.");
  }
  return session.NoRows();
}

CursorPtr AlterUser(Session& session, Tokens& tokens) {
  const Access& access = session.client().access();
  std::string name = tokens.Identifier();
  if (!SameName(name, access.name())) access.RequireAdmin("alter another user");
  ObjectPtr before = RequireUser(session, name);
  Object user = *before;
  ReadAttributes(session, tokens, user);
  if (IsAdmin(*before) && !IsAdmin(user)) RefuseIfSelf(session, user, "demote it");
  session.transaction().Put(std::move(user));
  return session.NoRows();
}

CursorPtr DropUser(Session& session, Tokens& tokens) {
  session.client().access().RequireAdmin("drop a user");
  bool if_exists = tokens.Accept({"IF", "EXISTS"});
  std::string name = tokens.Identifier();
  tokens.ExpectEnd();
  Transaction& transaction = session.transaction();
  if (if_exists && !FindUser(transaction.objects(), name)) return session.NoRows();
  ObjectPtr user = RequireUser(session, name);
  RefuseIfSelf(session, *user, "drop it");
  for (const ObjectPtr& view : transaction.objects().OfKind(ObjectKind::kMaterializedView)) {
    if (DefinerOf(*view) != user->id) continue;
    session.Notice(Concat(view->name.ToString(), " refreshed with the rights of ", name,
                          ". Its refreshes will fail until another user replaces it."));
  }
  // Its grants stay behind and mean nothing, since no later user gets its id.
  transaction.Drop(*user);
  return session.NoRows();
}

CursorPtr ChangeGrant(Session& session, Tokens& tokens, bool grants) {
  Role role = ReadRole(tokens);
  tokens.Expect({"ON"});
  Object target = *ReadTarget(session, tokens);
  session.client().access().Require(Role::kOwner, target);
  tokens.Expect({grants ? "TO" : "FROM"});
  do {
    ObjectPtr user = RequireUser(session, tokens.Identifier());
    if (IsGranted(target, user->id, role) != grants) {
      SetGranted(target, user->id, role, grants);
      session.transaction().Put(target);
    }
    if (!grants) GiveNoticeOfOtherGrants(session, *user, role, target);
  } while (tokens.Accept({","}));
  tokens.ExpectEnd();
  return session.NoRows();
}

CursorPtr ShowGrants(Session& session, Tokens& tokens) {
  Parameters user = {Value()};
  if (tokens.Accept({"FOR"})) user = {tokens.Identifier()};
  tokens.ExpectEnd();
  return session.Run("FROM upwell.grants WHERE $1 IS NULL OR lower(user_name) = lower($1)", user);
}

}  // namespace upwell::sql
