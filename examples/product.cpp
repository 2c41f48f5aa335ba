// Squares a matrix in host memory, and so on the CPU. Device pointers work alike.
#include <iostream>
#include <rowfold/vendor_spgemm.hpp>
#include <vector>

int main() {
    std::vector<int> offsets{0, 2, 3}, columns{0, 1, 1}, c_offsets(3);
    std::vector<double> values{1, 2, 3};
    rowfold::VendorSpGEMM<int, int, double> product(2, 2, 2, 3, offsets.data(), columns.data(), values.data(),
                                                    3, offsets.data(), columns.data(), values.data(), c_offsets.data());
    std::vector<int> c_columns(product.getCnnz());
    std::vector<double> c_values(c_columns.size());
    product.compute(c_offsets.data(), c_columns.data(), c_values.data());
    for (int row = 0; row < 2; row++)
        for (int at = c_offsets[row]; at < c_offsets[row + 1]; at++)
            std::cout << row << ' ' << c_columns[at] << ' ' << c_values[at] << '\n';
}
