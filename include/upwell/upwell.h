#pragma once

#include "upwell/clock.h"
#include "upwell/connection.h"
#include "upwell/database.h"
#include "upwell/error.h"
#include "upwell/function.h"
#include "upwell/job.h"
#include "upwell/options.h"
#include "upwell/result.h"
#include "upwell/statement.h"
#include "upwell/user.h"
#include "upwell/value.h"
