# distutils: sources = ortcy/kernels/text/city_hash.cpp
"""The kernels' hash of a text, for words that are known when a model is compiled."""

from libc.stdint cimport int32_t


cdef extern from "text/city_hash.hpp" nogil:
    cppclass string_view "std::string_view":
        string_view(const char* text, size_t size)

    int32_t hash_text "ortcy::text::city_hash"(string_view text)


def city_hash(bytes text not None):
    """Returns the number by which CatBoost knows a category."""
    return hash_text(string_view(text, len(text)))
