// What one input of the fuzzer stands for: a node, its attributes and the tensors that it reads.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ortcy/tensor.hpp"

namespace ortcy::fuzz {

enum class Role : uint8_t { Scalar, List, Text, Tensor, Input };

// Ends each element of a string tensor. No UTF-8 text holds it.
inline constexpr char kEndOfString = '\xFF';

// The shape follows from the bytes, so that no mutation makes a tensor lie about its size.
struct Field {
  std::string name;
  Role role;
  ElementType type;
  uint8_t rank;
  uint16_t columns;  // from rank 2 up
  std::string bytes;

  size_t count() const;
  Shape shape() const;
  std::vector<std::string> strings() const;
};

struct Node {
  std::string op_type;
  std::vector<Field> fields;
};

// 1 for strings, and 0 for a type that the harness does not know.
size_t element_size(ElementType type);

// seeds.py writes the same layout. Any bytes decode to some node.
Node decode(std::string_view bytes);
std::string encode(const Node& node);

// For reports of a finding.
std::string describe(const Node& node);

// Calls `visit` with a zero of the C++ type. Strings count as bytes.
template <class Visit>
void with_element(ElementType type, Visit visit) {
  if (type == element_type<float>) return visit(float{});
  if (type == element_type<double>) return visit(double{});
  if (type == element_type<int8_t> || type == element_type<std::string>) return visit(int8_t{});
  if (type == element_type<uint8_t>) return visit(uint8_t{});
  if (type == element_type<int16_t>) return visit(int16_t{});
  if (type == element_type<int32_t>) return visit(int32_t{});
  if (type == element_type<int64_t>) return visit(int64_t{});
}

}  // namespace ortcy::fuzz
