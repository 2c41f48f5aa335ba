/* Times PETSc's A·A across the ranks, for scaling.py: petsc-bench FILE SECONDS [ALGORITHM...].
 *
 * The first product and the memory are MatMatMult's. The other times are the least over its default and the named
 * algorithms, through the MatProduct calls that MatMatMult itself makes. */

#include <fcntl.h>
#include <petscmat.h>
#include <stdint.h>
#include <sys/resource.h>
#include <unistd.h>

_Static_assert(sizeof(PetscInt) == 4 && sizeof(PetscScalar) == 8, "the file has 32-bit indices and real doubles");

static double peak_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024.0;
}

static double reduce(double own, MPI_Op operation) {
    double all;
    MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, operation, PETSC_COMM_WORLD);
    return all;
}

static double start_together(void) {
    MPI_Barrier(PETSC_COMM_WORLD);
    return MPI_Wtime();
}

static double slowest_since(double start) { return reduce(MPI_Wtime() - start, MPI_MAX); }

static PetscErrorCode read_at(int file, off_t at, size_t bytes, void *array) {
    PetscCall(PetscMalloc(bytes, array));
    PetscCheck(pread(file, *(void **)array, bytes, at) == (ssize_t)bytes, PETSC_COMM_SELF, PETSC_ERR_FILE_READ,
               "the file is missing or cut short");
    return 0;
}

/* This rank's even share of the rows of a square matrix, in the format of the benchmark's csr_file.py. */
static PetscErrorCode read_band(const char *path, Mat *a) {
    int file = open(path, O_RDONLY), rank, ranks;
    MPI_Comm_rank(PETSC_COMM_WORLD, &rank);
    MPI_Comm_size(PETSC_COMM_WORLD, &ranks);
    int64_t *sizes;
    PetscInt *offsets, *columns;
    PetscScalar *values;
    PetscCall(read_at(file, 0, 24, &sizes));
    int64_t start = sizes[0] * rank / ranks, rows = sizes[0] * (rank + 1) / ranks - start;
    PetscCall(read_at(file, 24 + 4 * start, 4 * (rows + 1), &offsets));
    int64_t first = offsets[0], entries = offsets[rows] - first, columns_at = 24 + 4 * (sizes[0] + 1);
    for (int64_t row = 0; row <= rows; row++) offsets[row] -= first;
    PetscCall(read_at(file, columns_at + 4 * first, 4 * entries, &columns));
    PetscCall(read_at(file, columns_at + 4 * sizes[2] + 8 * first, 8 * entries, &values));
    close(file);

    PetscCall(MatCreate(PETSC_COMM_WORLD, a));
    PetscCall(MatSetSizes(*a, rows, rows, sizes[0], sizes[1]));
    PetscCall(MatSetType(*a, MATAIJ));
    /* Only the call for the type that MATAIJ has chosen takes effect. */
    PetscCall(MatSeqAIJSetPreallocationCSR(*a, offsets, columns, values));
    PetscCall(MatMPIAIJSetPreallocationCSR(*a, offsets, columns, values));
    PetscCall(PetscFree(sizes) || PetscFree(offsets) || PetscFree(columns) || PetscFree(values));
    return 0;
}

static PetscErrorCode sum_of_entries(Mat c, double *sum) {
    Vec rows;
    PetscCall(MatCreateVecs(c, NULL, &rows));
    PetscCall(MatGetRowSum(c, rows));
    PetscCall(VecSum(rows, sum));
    return VecDestroy(&rows);
}

/* Lowers the least times with the runs of one algorithm that fill `seconds`. */
static PetscErrorCode time_algorithm(Mat a, const char *algorithm, double seconds, double *once, double *refill) {
    Mat c = NULL;
    for (double spent = 0; spent <= seconds;) {
        PetscCall(MatDestroy(&c));
        double start = start_together();
        PetscCall(MatProductCreate(a, a, NULL, &c));
        PetscCall(MatProductSetType(c, MATPRODUCT_AB));
        PetscCall(MatProductSetAlgorithm(c, algorithm));
        PetscCall(MatProductSetFromOptions(c));
        PetscCall(MatProductSymbolic(c));
        PetscCall(MatProductNumeric(c));
        double time = slowest_since(start);
        *once = PetscMin(*once, time), spent += time;
    }
    for (double spent = 0; spent <= seconds;) {
        double start = start_together();
        PetscCall(MatProductNumeric(c));
        double time = slowest_since(start);
        *refill = PetscMin(*refill, time), spent += time;
    }
    return MatDestroy(&c);
}

int main(int count, char **arguments) {
    PetscCall(PetscInitializeNoArguments());
    PetscCheck(count >= 3, PETSC_COMM_WORLD, PETSC_ERR_USER, "expected FILE SECONDS [ALGORITHM...]");
    double seconds = atof(arguments[2]), idle_bytes = peak_bytes(), checksum;
    Mat a, c;
    PetscCall(read_band(arguments[1], &a));

    double start = start_together();
    PetscCall(MatMatMult(a, a, MAT_INITIAL_MATRIX, PETSC_DEFAULT, &c));
    double first = slowest_since(start), memory = reduce(peak_bytes() - idle_bytes, MPI_MAX);
    MatInfo info;
    PetscCall(MatGetInfo(c, MAT_GLOBAL_SUM, &info));
    PetscCall(sum_of_entries(c, &checksum));
    PetscCall(MatDestroy(&c));

    double once = first, refill = PETSC_MAX_REAL;
    PetscCall(time_algorithm(a, MATPRODUCTALGORITHMDEFAULT, seconds, &once, &refill));
    for (int at = 3; at < count; at++) PetscCall(time_algorithm(a, arguments[at], seconds, &once, &refill));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "first=%g once=%g refill=%g memory=%g entries=%.0f checksum=%.17g\n", first,
                          once, refill, memory, info.nz_used, checksum));
    PetscCall(MatDestroy(&a));
    return PetscFinalize();
}
