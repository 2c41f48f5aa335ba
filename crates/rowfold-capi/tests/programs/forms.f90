! Each form of hipfort's generic interfaces reaches the library, by the generic name and by its own.
program forms
  use iso_c_binding
  use hipfort_hipsparse
  use hipfort_rocsparse
  use rocsparse, only: own_snnz => rocsparse_snnz
  implicit none
  type(c_ptr) :: h, d, info, x, s, none, work
  integer(c_int), target :: offsets(3) = [0, 2, 3], columns(3) = [0, 1, 1], found(3), total, spread(6)
  real(c_float), target :: one = 1, values(3) = 1, dense(2, 2) = reshape([1, 0, 2, 3], [2, 2]), flat(4) = [1, 0, 2, 3]
  integer(c_size_t), target :: bytes
  type(c_ptr) :: at_offsets, at_columns, at_found

  none = c_null_ptr
  work = c_loc(spread)
  at_offsets = c_loc(offsets)
  at_columns = c_loc(columns)
  at_found = c_loc(found)
  call ok(hipsparseCreate(h))
  call ok(hipsparseCreateMatDescr(d))
  call ok(hipsparseCreateCsrgemm2Info(info))
  call ok(hipsparseScsrgemm2_bufferSizeExt(h, 2, 2, 2, one, d, 3, offsets, columns, d, 3, offsets, columns, one, &
                                           d, 0, offsets, columns, info, bytes))

  call counted(hipsparseXcsrgemm2Nnz(h, 2, 2, 2, d, 3, at_offsets, at_columns, d, 3, at_offsets, at_columns, &
                                     d, 0, none, none, d, at_found, c_loc(total), info, work), [0, 2, 3])
  call counted(hipsparseXcsrgemm2Nnz(h, 2, 2, 2, d, 3, at_offsets, at_columns, d, 3, at_offsets, at_columns, &
                                     d, 0, none, none, d, at_found, total, info, work), [0, 2, 3])
  call counted(hipsparseXcsrgemm2Nnz_typed(h, 2, 2, 2, d, 3, at_offsets, at_columns, d, 3, at_offsets, at_columns, &
                                           d, 0, none, none, d, at_found, total, myInfo=info, pBuffer=work), [0, 2, 3])
  call counted(hipsparseXcsrgemm2Nnz(h, 2, 2, 2, d, 3, offsets(1), columns(1), d, 3, offsets(1), columns(1), &
                                     d, 0, offsets(1), columns(1), d, found(1), total, info, work), [0, 2, 3])
  call counted(hipsparseXcsrgemm2Nnz_rank_1(h, 2, 2, 2, d, 3, offsets, columns, d, 3, offsets, columns, &
                                            d, 0, offsets, columns, d, found, total, info, work), [0, 2, 3])

  call counted(rocsparse_snnz_(h, rocsparse_direction_row, 2, 2, d, c_loc(dense), 2, at_found, total), [2, 1])
  call counted(rocsparse_snnz(h, rocsparse_direction_row, 2, 2, d, c_loc(dense), 2, at_found, c_loc(total)), [2, 1])
  call counted(rocsparse_snnz(h, rocsparse_direction_row, 2, 2, d, dense(1, 1), 2, found(1), total), [2, 1])
  call counted(rocsparse_snnz(h, rocsparse_direction_column, 2, 2, d, flat, 2, found, total), [1, 2])
  call counted(rocsparse_snnz(h, rocsparse_direction_column, 2, 2, d, dense, 2, found, total), [1, 2])
  call counted(rocsparse_snnz_full_rank(h, rocsparse_direction_row, 2, 2, d, dense, 2, found, total), [2, 1])
  call counted(own_snnz(h, rocsparse_direction_row, 2, 2, d, c_loc(dense), 2, at_found, c_loc(total)), [2, 1])
  if (rocsparse_snnz(h, rocsparse_direction_row, 2, 2, d, flat, 2, spread(1:6:2), total) == 0) error stop 'a gap'

  call ok(rocsparse_create_dnmat_descr(x, 2_c_int64_t, 2_c_int64_t, 2_c_int64_t, c_loc(dense), &
                                       rocsparse_datatype_f32_r, rocsparse_order_column))
  call ok(rocsparse_create_csr_descr(s, 2_c_int64_t, 2_c_int64_t, 3_c_int64_t, at_offsets, at_columns, c_loc(values), &
                                     rocsparse_indextype_i32, rocsparse_indextype_i32, rocsparse_index_base_zero, &
                                     rocsparse_datatype_f32_r))
  call ok(rocsparse_sddmm_buffer_size(h, rocsparse_operation_none, rocsparse_operation_none, c_loc(one), x, x, &
                                      c_loc(one), s, rocsparse_datatype_f32_r, rocsparse_sddmm_alg_default, bytes))
  if (bytes /= 0) error stop 'the size of the buffer'
  call ok(rocsparse_sddmm(h, rocsparse_operation_none, rocsparse_operation_none, c_loc(one), x, x, &
                          c_loc(one), s, rocsparse_datatype_f32_r, rocsparse_sddmm_alg_default, none))
  if (any(nint(values) /= [2, 9, 10])) error stop 'the sampled product'

contains

  subroutine ok(status)
    integer(c_int), intent(in) :: status
    if (status /= 0) error stop 'a call failed'
  end subroutine

  subroutine counted(status, wanted)
    integer(c_int), intent(in) :: status, wanted(:)
    call ok(status)
    if (total /= 3 .or. any(found(:size(wanted)) /= wanted)) error stop 'a count is wrong'
    total = -1
    found = -1
  end subroutine
end program
