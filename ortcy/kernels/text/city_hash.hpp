// The number by which CatBoost knows a category.
#pragma once

#include <cstdint>
#include <string_view>

namespace ortcy::text {

// The low half of CityHash64 in its first version. Later versions give other values.
int32_t city_hash(std::string_view text);

}  // namespace ortcy::text
