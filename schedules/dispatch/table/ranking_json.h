// The JSON forms of knobs, candidates and rankings. Reading throws Json::exception or InputError.
#pragma once

#include "core/json.h"
#include "schedules/dispatch/table/ranking.h"

namespace temper::inline schedules {

// The member `name`. It is an InputError that names it if it is missing or is not of that type.
const Json& member(const Json& json, const char* name, std::string_view type);

// Likewise, if it is not a whole number from `least` up that fits.
int int_member(const Json& json, const char* name, int least);

void to_json(Json& json, const Values& values);
void from_json(const Json& json, Values& values);
void to_json(Json& json, const Candidate& candidate);
void from_json(const Json& json, Candidate& candidate);

// Adds the ranking's fields to `json`.
void to_json(Json& json, const Ranking& ranking);
void from_json(const Json& json, Ranking& ranking);

}  // namespace temper::inline schedules
