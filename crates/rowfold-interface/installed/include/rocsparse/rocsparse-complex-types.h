/* rocSPARSE's complex numbers: the real part, and then the imaginary one. */
#ifndef ROWFOLD_ROCSPARSE_COMPLEX_TYPES_H
#define ROWFOLD_ROCSPARSE_COMPLEX_TYPES_H

#include "../rowfold/hip.h"

#if defined(__cplusplus) && __cplusplus >= 201103L

#include <complex>
#include <ostream>

template <typename T> struct rocsparse_complex_num {
    using value_type = T;
    using Self = rocsparse_complex_num;

    T x, y;

    rocsparse_complex_num() = default;
    constexpr rocsparse_complex_num(T re, T im = 0) : x(re), y(im) {}
    constexpr rocsparse_complex_num(const std::complex<T>& z) : x(z.real()), y(z.imag()) {}
    constexpr operator std::complex<T>() const { return {x, y}; }

    Self& operator+=(Self z) { return *this = *this + z; }
    Self& operator-=(Self z) { return *this = *this - z; }
    Self& operator*=(Self z) { return *this = *this * z; }
    Self& operator/=(Self z) { return *this = *this / z; }

    friend constexpr Self operator-(Self z) { return {-z.x, -z.y}; }
    friend constexpr Self operator+(Self a, Self b) { return {a.x + b.x, a.y + b.y}; }
    friend constexpr Self operator-(Self a, Self b) { return {a.x - b.x, a.y - b.y}; }
    friend constexpr Self operator*(Self a, Self b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
    friend Self operator/(Self a, Self b) { return std::complex<T>(a.x, a.y) / std::complex<T>(b.x, b.y); }
    friend constexpr bool operator==(Self a, Self b) { return a.x == b.x && a.y == b.y; }
    friend constexpr bool operator!=(Self a, Self b) { return !(a == b); }
    friend std::ostream& operator<<(std::ostream& out, Self z) { return out << std::complex<T>(z.x, z.y); }
};

/* Programs written for rocSPARSE look for these in std. */
namespace std {
template <typename T> constexpr T real(const rocsparse_complex_num<T>& z) { return z.x; }
template <typename T> constexpr T imag(const rocsparse_complex_num<T>& z) { return z.y; }
template <typename T> T abs(const rocsparse_complex_num<T>& z) { return hypot(z.x, z.y); }
template <typename T> constexpr rocsparse_complex_num<T> conj(const rocsparse_complex_num<T>& z) { return {z.x, -z.y}; }
}

using rocsparse_float_complex = rocsparse_complex_num<float>;
using rocsparse_double_complex = rocsparse_complex_num<double>;

#else

typedef struct {
    float x, y;
} rocsparse_float_complex;

typedef struct {
    double x, y;
} rocsparse_double_complex;

#endif
#endif
