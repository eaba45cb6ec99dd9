#include <map>
#include <sstream>

#include "base/text.h"
#include "sql/postgres/catalog.h"
#include "sql/postgres/types.h"

namespace upwell::sql::postgres {
namespace {

using Relations = std::map<std::string, std::string>;

std::string Literal(std::string_view text) { return Quote(text, '\''); }

std::string Types() {
  std::vector<std::string> rows;
  for (const TypeRecord& type : TypeRecords()) {
    std::vector<std::string> sent_for;
    sent_for.reserve(type.sent_for.size());
    for (std::string_view name : type.sent_for) sent_for.push_back(Literal(name));
    rows.push_back(Concat("(", static_cast<uint32_t>(type.oid), ", ", type.array_oid, ", '",
                          type.name, "', '", type.display_name, "', ", type.size, ", '",
                          type.category, "', [", Join(sent_for), "])"));
  }
  return Concat("FROM (VALUES ", Join(rows),
                ") t(oid, array_oid, name, display_name, size, category, sent_for)");
}

std::string Settings() {
  std::vector<std::string> rows;
  for (const PostgresSetting& setting : PostgresSettings()) {
    rows.push_back(Concat("(", Literal(setting.name), ", ", Literal(setting.value), ")"));
  }
  return Concat("FROM (VALUES ", Join(rows),
                ", ('TimeZone', current_setting('TimeZone')), ('search_path', "
                "current_setting('search_path'))) t(name, setting)");
}

// For what Upwell never has. Each argument lists the columns of one type.
std::string Empty(const char* ids, const char* texts = "", const char* flags = "",
                  const char* id_lists = "", const char* text_lists = "") {
  std::vector<std::string> columns;
  for (const auto& [names, type] : {std::pair(ids, "BIGINT"),
                                    {texts, "TEXT"},
                                    {flags, "BOOL"},
                                    {id_lists, "BIGINT[]"},
                                    {text_lists, "TEXT[]"}}) {
    std::istringstream words(names);
    for (std::string name; words >> name;) columns.push_back(Concat("NULL::", type, " ", name));
  }
  return Concat("SELECT ", Join(columns), " WHERE false");
}

// What the others are made from.
Relations Foundations() {
  return {{"upwell_pg_scalar_types", Types()},
          {"upwell_pg_types", R"(
        SELECT oid::BIGINT oid, name, display_name, size, category, 0 element, array_oid
        FROM upwell_pg_scalar_types UNION ALL
        SELECT array_oid, '_' || name, display_name || '[]', -1, 'A', oid, 0
        FROM upwell_pg_scalar_types)"},
          {"upwell_pg_path", R"(
        SELECT if(len(current_schemas(false)) = 0, [current_schema()], current_schemas(false)) path)"},
          {"upwell_pg_relations", R"(
        SELECT r.oid, r.name, if(r.temporary, 'pg_temp', r.schema_name) collection,
          if(r.temporary, 12, r.schema_oid) namespace, r.temporary, r.column_count, r.row_count,
          concat_ws('.', r.database_name, r.schema_name, r.name) full_name,
          if(m.table_name IS NULL, r.kind, 'm') kind, coalesce(m.definition, r.query) definition,
          r.temporary OR list_contains((SELECT path FROM upwell_pg_path), r.schema_name) is_visible
        FROM (
          SELECT table_oid oid, table_name AS name, database_name, schema_name, schema_oid,
            temporary, internal, column_count, estimated_size row_count, 'r' kind, NULL query
          FROM duckdb_tables() UNION ALL
          SELECT view_oid, view_name, database_name, schema_name, schema_oid, temporary, internal,
            column_count, 0, 'v', regexp_replace(sql, '(?s)^(?:"[^"]*"|[^"])*? AS ', '')
          FROM duckdb_views()) r
        LEFT JOIN upwell.materialized_views m
          ON m.table_name = concat_ws('.', r.database_name, r.schema_name, r.name)
        WHERE NOT r.internal AND r.database_name IN (current_database(), 'temp'))"},
          {"upwell_pg_relation_names", R"(
        SELECT lower(spelling) spelling, arg_max(oid, temporary) oid FROM (
          SELECT oid, temporary, unnest([collection || '.' || name, if(is_visible, name, NULL)]) spelling
          FROM upwell_pg_relations)
        WHERE spelling IS NOT NULL GROUP BY 1)"},
          {"upwell_pg_sizes", R"(
        SELECT r.oid, coalesce(sum(f.bytes), 0)::BIGINT bytes
        FROM upwell_pg_relations r LEFT JOIN upwell.files f ON f.table_name = r.full_name
        GROUP BY r.oid)"},
          // Types are matched as in PostgresType::ForSql.
          {"upwell_pg_columns", R"(
        SELECT c.*, coalesce(if(ends_with(data_type, ']'), t.array_oid, t.oid), 25)::BIGINT type_oid,
          if(t.oid IS NULL OR ends_with(data_type, ']'), -1, t.size) size,
          if(t.oid = 1700 AND starts_with(data_type, 'DECIMAL'),
             try_cast(regexp_extract(data_type, '\((\d+)', 1) AS INT) * 65536 +
             try_cast(regexp_extract(data_type, ',(\d+)', 1) AS INT) + 4, -1) modifier
        FROM duckdb_columns() c LEFT JOIN (
          SELECT oid, array_oid, size, unnest(sent_for) spelling FROM upwell_pg_scalar_types) t
          ON t.spelling = regexp_replace(
            regexp_replace(data_type, '\[\d*\]$', ''), '(?s)\(.*\)$| COLLATE \S*$', '')
        WHERE NOT c.internal AND c.database_name IN (current_database(), 'temp'))"}};
}

Relations Filled() {
  return {{"pg_am", "SELECT 2::BIGINT oid, 'upwell' amname, 't' amtype"},
          {"pg_attrdef", R"(
        SELECT 0::BIGINT oid, table_oid adrelid, column_index adnum, column_default adbin
        FROM upwell_pg_columns WHERE column_default IS NOT NULL)"},
          {"pg_attribute", R"(
        SELECT table_oid attrelid, column_name attname, type_oid atttypid, size attlen,
          column_index attnum, modifier atttypmod, NOT is_nullable attnotnull,
          column_default IS NOT NULL atthasdef, ends_with(data_type, ']')::INT attndims,
          '' attidentity, '' attgenerated, false attisdropped, true attislocal, 0 attinhcount,
          0 attcollation, 'p' attstorage, '' attcompression, -1 attstattarget,
          NULL::TEXT[] attacl, NULL::TEXT[] attoptions, NULL::TEXT[] attfdwoptions
        FROM upwell_pg_columns)"},
          {"pg_class", R"(
        SELECT oid, name relname, namespace relnamespace, kind relkind, column_count relnatts,
          if(temporary, 't', 'p') relpersistence, row_count::FLOAT reltuples, 0 relpages,
          if(kind = 'v', 0, 2) relam, 0 reltype, 0 reloftype, 0 relowner, 0 reltablespace,
          0 reltoastrelid, 0 relchecks, false relhasindex, false relhasrules, false relhastriggers,
          false relhassubclass, false relrowsecurity, false relforcerowsecurity,
          false relispartition, true relispopulated, 'd' relreplident, NULL::TEXT relpartbound,
          NULL::TEXT[] relacl, NULL::TEXT[] reloptions
        FROM upwell_pg_relations)"},
          {"pg_database", R"(
        SELECT database_oid oid, database_name datname, 0 datdba, 6 AS encoding, 'C' datcollate,
          'C' datctype, 'c' datlocprovider, NULL::TEXT daticulocale, NULL::TEXT daticurules,
          NULL::TEXT datlocale, true datallowconn, false datistemplate, -1 datconnlimit,
          0 dattablespace, NULL::TEXT[] datacl
        FROM duckdb_databases() WHERE NOT internal)"},
          {"pg_matviews", R"(
        SELECT collection schemaname, name matviewname, NULL::TEXT matviewowner,
          false hasindexes, true ispopulated, definition
        FROM upwell_pg_relations WHERE kind = 'm')"},
          {"pg_namespace", R"(
        SELECT *, 0 nspowner, NULL::TEXT[] nspacl FROM (
          SELECT oid, schema_name nspname FROM duckdb_schemas()
          WHERE database_name = current_database()
          UNION ALL VALUES (11, 'pg_catalog'), (12, 'pg_temp')))"},
          {"pg_proc", R"(
        SELECT row_number() OVER (ORDER BY f.schema_name, function_name, parameters) oid,
          function_name proname, n.oid pronamespace, 'f' prokind, 0 proowner,
          array_to_string(parameters, ', ') arguments, return_type AS result
        FROM duckdb_functions() f JOIN pg_namespace n ON n.nspname = f.schema_name
        WHERE NOT internal AND database_name = current_database())"},
          {"pg_roles", R"(
        SELECT row_number() OVER (ORDER BY name) oid, name rolname, is_admin rolsuper,
          true rolinherit, is_admin rolcreaterole, is_admin rolcreatedb, true rolcanlogin,
          -1 rolconnlimit, NULL::TIMESTAMPTZ rolvaliduntil, false rolreplication, false rolbypassrls
        FROM upwell.users)"},
          {"pg_settings", Settings()},
          {"pg_tables", R"(
        SELECT collection schemaname, name tablename, NULL::TEXT tableowner,
          NULL::TEXT AS tablespace, false hasindexes, false hasrules, false hastriggers,
          false rowsecurity
        FROM upwell_pg_relations WHERE kind = 'r')"},
          {"pg_type", R"(
        SELECT oid, name typname, 11 typnamespace, 0 typowner, size typlen, 'b' typtype,
          category typcategory, ',' typdelim, 0 typrelid, element typelem, array_oid typarray,
          if(element = 0, name || 'in', 'array_in') typinput, false typnotnull, 0 typbasetype,
          -1 typtypmod, 0 typndims, 0 typcollation, NULL::TEXT typdefault, true typisdefined
        FROM upwell_pg_types)"},
          {"pg_views", R"(
        SELECT collection schemaname, name viewname, NULL::TEXT viewowner, definition
        FROM upwell_pg_relations WHERE kind = 'v')"}};
}

Relations Unfilled() {
  return {
      {"pg_auth_members", Empty("oid roleid member grantor", "", "admin_option")},
      {"pg_collation", Empty("oid collnamespace", "collname")},
      {"pg_constraint",
       Empty("oid connamespace conrelid contypid conindid conparentid confrelid",
             "conname contype confupdtype confdeltype confmatchtype conbin",
             "condeferrable condeferred convalidated conislocal connoinherit", "conkey confkey")},
      {"pg_depend", Empty("classid objid objsubid refclassid refobjid refobjsubid", "deptype")},
      {"pg_description", Empty("objoid classoid objsubid", "description")},
      {"pg_enum", Empty("oid enumtypid enumsortorder", "enumlabel")},
      {"pg_extension", Empty("oid extowner extnamespace", "extname extversion")},
      {"pg_index", Empty("indexrelid indrelid indnatts indnkeyatts", "indexprs indpred",
                         "indisunique indisprimary indisexclusion indisclustered indisvalid "
                         "indisreplident indnullsnotdistinct",
                         "indkey indclass indcollation indoption")},
      {"pg_inherits", Empty("inhrelid inhparent inhseqno", "", "inhdetachpending")},
      {"pg_opclass", Empty("oid opcmethod opcnamespace", "opcname", "opcdefault")},
      {"pg_policy",
       Empty("oid polrelid", "polname polcmd polqual polwithcheck", "polpermissive", "polroles")},
      {"pg_publication", Empty("oid", "pubname", "puballtables")},
      {"pg_publication_namespace", Empty("oid pnpubid pnnspid")},
      {"pg_publication_rel", Empty("oid prpubid prrelid", "prqual", "", "prattrs")},
      {"pg_rewrite", Empty("oid ev_class", "rulename ev_type ev_enabled")},
      {"pg_sequence",
       Empty("seqrelid seqtypid seqstart seqincrement seqmin seqmax seqcache", "", "seqcycle")},
      {"pg_statistic_ext",
       Empty("oid stxrelid stxnamespace stxstattarget", "stxname", "", "stxkeys", "stxkind")},
      {"pg_tablespace", Empty("oid spcowner", "spcname")},
      {"pg_trigger", Empty("oid tgrelid tgparentid", "tgname tgenabled", "tgisinternal")}};
}

}  // namespace

const std::string* FindCatalogRelation(const std::string& name) {
  static const Relations kRelations = [] {
    Relations all = Foundations();
    all.merge(Filled());
    all.merge(Unfilled());
    return all;
  }();
  auto found = kRelations.find(name);
  return found == kRelations.end() ? nullptr : &found->second;
}

}  // namespace upwell::sql::postgres
