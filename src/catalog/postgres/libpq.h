#pragma once

#include <libpq-fe.h>

namespace upwell::postgres_catalog {

// clang-format off
#define UPWELL_LIBPQ_FUNCTIONS(F)                                                            \
  F(PQclear) F(PQcmdTuples) F(PQconnectdbParams) F(PQconninfoFree) F(PQconninfoParse)        \
  F(PQconsumeInput) F(PQerrorMessage) F(PQfinish) F(PQfreemem) F(PQgetResult) F(PQgetisnull) \
  F(PQgetlength) F(PQgetvalue) F(PQnotifies) F(PQresultErrorField) F(PQresultStatus)         \
  F(PQsendPrepare) F(PQsendQuery) F(PQsendQueryPrepared) F(PQsetNoticeProcessor)             \
  F(PQsetSingleRowMode) F(PQsocket) F(PQstatus)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming): the names are libpq's
struct Libpq {
#define UPWELL_DECLARE(name) decltype(&::name) name;
  UPWELL_LIBPQ_FUNCTIONS(UPWELL_DECLARE)
#undef UPWELL_DECLARE
};
// NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)

// Loads the library at its first use, so that an embedded database needs none.
const Libpq& Pq();

}  // namespace upwell::postgres_catalog
