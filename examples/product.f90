! Squares a matrix in plain Fortran arrays, which count from 1.
program square
  use hipfort_hipsparse
  implicit none
  integer(c_int), parameter :: plain = HIPSPARSE_OPERATION_NON_TRANSPOSE
  integer(c_int) :: offsets(3) = [1, 3, 4], columns(3) = [1, 2, 2], c_offsets(3), entries, row, at
  real(c_double) :: values(3) = [1, 2, 3]
  integer(c_int), allocatable :: c_columns(:)
  real(c_double), allocatable :: c_values(:)
  type(c_ptr) :: handle, descr

  call check(hipsparseCreate(handle))
  call check(hipsparseCreateMatDescr(descr))
  call check(hipsparseSetMatIndexBase(descr, HIPSPARSE_INDEX_BASE_ONE))
  call check(hipsparseXcsrgemmNnz(handle, plain, plain, 2, 2, 2, descr, 3, offsets, columns, &
                                  descr, 3, offsets, columns, descr, c_offsets, entries))
  allocate (c_columns(entries), c_values(entries))
  call check(hipsparseDcsrgemm(handle, plain, plain, 2, 2, 2, descr, 3, values, offsets, columns, &
                               descr, 3, values, offsets, columns, descr, c_values, c_offsets, c_columns))
  print '(i0, 1x, i0, 1x, i0)', ((row - 1, c_columns(at) - 1, nint(c_values(at)), &
                                  at = c_offsets(row), c_offsets(row + 1) - 1), row = 1, 2)
  call check(hipsparseDestroyMatDescr(descr))
  call check(hipsparseDestroy(handle))
contains
  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status /= HIPSPARSE_STATUS_SUCCESS) error stop 'a call failed'
  end subroutine
end program
