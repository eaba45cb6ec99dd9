#include <map>

#include "sql/postgres/catalog.h"

namespace upwell::sql::postgres {

const std::string_view* FindCatalogFunction(const std::string& name) {
  // Every body mentions every argument, since a statement must use all of its parameters. Lookups
  // go through maps, so that an argument's names cannot be captured by a subquery.
  constexpr std::string_view kNoText = "CASE WHEN false THEN row(@*)::VARCHAR END";
  constexpr std::string_view kFalse = "CASE WHEN false THEN row(@*) IS NULL ELSE false END";
  static const std::map<std::string, std::string_view> kFunctions = {
      {"_pg_expandarray", "unnest(list_transform(@1, lambda x, n: {'x': x, 'n': n}))"},
      {"array_upper", "nullif(array_length(@*), 0)"},
      {"col_description", kNoText},
      {"current_schemas",
       "list_concat(CASE WHEN @1 THEN ['pg_catalog'] END, (SELECT path FROM upwell_pg_path))"},
      {"current_setting",
       "(SELECT map(list(lower(name)), list(setting)) FROM pg_settings)"
       "[lower(struct_extract_at(row(@*), 1))]"},
      {"format_type",
       "CASE WHEN @1 IN (1700, 1231) AND @2 >= 4 THEN 'numeric(' || ((@2 - 4) >> 16) || ',' || "
       "((@2 - 4) & 65535) || ')' || if(@1 = 1231, '[]', '') ELSE "
       "(SELECT map(list(oid), list(display_name)) FROM upwell_pg_types)[@1::BIGINT] END"},
      {"from_regclass",
       "(SELECT map(list(oid), list(if(is_visible, name, collection || '.' || name))) "
       "FROM upwell_pg_relations)[try_cast(@1 AS BIGINT)]"},
      {"from_regnamespace",
       "(SELECT map(list(oid), list(nspname)) FROM pg_namespace)[try_cast(@1 AS BIGINT)]"},
      {"from_regproc", "@1::VARCHAR"},
      {"from_regtype",
       "(SELECT map(list(oid), list(display_name)) FROM upwell_pg_types)[try_cast(@1 AS BIGINT)]"},
      {"json_build_object", "json_object(@*)"},
      {"obj_description", kNoText},
      {"pg_encoding_to_char", "CASE WHEN @1 = 6 THEN 'UTF8' END"},
      {"pg_get_constraintdef", kNoText},
      {"pg_get_expr", "struct_extract_at(row(@*), 1)::VARCHAR"},
      {"pg_get_function_arguments",
       "(SELECT map(list(oid), list(arguments)) FROM pg_proc)[@1::BIGINT]"},
      {"pg_get_function_result", "(SELECT map(list(oid), list(result)) FROM pg_proc)[@1::BIGINT]"},
      {"pg_get_indexdef", kNoText},
      {"pg_get_keywords", "SELECT keyword_name AS word FROM duckdb_keywords()"},
      {"pg_get_ruledef", kNoText},
      {"pg_get_serial_sequence", kNoText},
      {"pg_get_statisticsobjdef_columns", kNoText},
      {"pg_get_triggerdef", kNoText},
      {"pg_get_userbyid", kNoText},
      {"pg_get_viewdef",
       "(SELECT map(list(oid), list(definition)) FROM upwell_pg_relations)"
       "[struct_extract_at(row(@*), 1)::BIGINT]"},
      {"pg_is_in_recovery", "false"},
      {"pg_relation_is_publishable", kFalse},
      {"pg_table_is_visible",
       "(SELECT map(list(oid), list(is_visible)) FROM upwell_pg_relations)[@1::BIGINT]"},
      {"pg_table_size", "(SELECT map(list(oid), list(bytes)) FROM upwell_pg_sizes)[@1::BIGINT]"},
      {"quote_ident",
       "if(regexp_full_match(@1, '[a-z_][a-z0-9_]*'), @1, '\"' || replace(@1, '\"', '\"\"') || "
       "'\"')"},
      {"to_regclass",
       "(SELECT map(list(spelling), list(oid)) FROM upwell_pg_relation_names)"
       "[lower(replace(@1, '\"', ''))]"},
      {"to_regnamespace",
       "(SELECT map(list(lower(nspname)), list(oid)) FROM pg_namespace)[lower(@1)]"},
      {"to_regproc", "replace(@1, 'pg_catalog.', '')"},
      {"to_regtype",
       "(SELECT map(list(spelling), list(oid)) FROM (SELECT oid, "
       "unnest(list_distinct([name, display_name])) AS spelling FROM upwell_pg_types))[lower(@1)]"},
      {"version", "'PostgreSQL 15.0 (Upwell " UPWELL_VERSION ")'"}};
  auto found = kFunctions.find(name);
  return found == kFunctions.end() ? nullptr : &found->second;
}

bool IsReferenceType(const std::string& name) {
  return name == "regclass" || name == "regnamespace" || name == "regproc" || name == "regtype";
}

}  // namespace upwell::sql::postgres
