#pragma once

#include <variant>

#include "server/postgres/channel.h"
#include "server/postgres/requests.h"
#include "upwell/database.h"

namespace upwell::server::postgres {

// Reads what a client opens with, and starts TLS on the way. With a `tls` context, a client that
// would log in without it is refused.
std::variant<CancelKey, request::Startup> Greet(Channel& channel, SSL_CTX* tls,
                                                const Patience& patience);

// Returns a session once the client has proved that it knows the user's password. The exchange and
// the refusal are the same whether or not the user exists.
Connection Authenticate(Channel& channel, Database& database, const std::string& user,
                        const Patience& patience);

}  // namespace upwell::server::postgres
