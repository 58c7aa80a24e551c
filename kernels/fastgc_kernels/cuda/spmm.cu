// out = alpha * (row_scale * (matrix @ (column_scale * x)) + own_scale * own) + beta * addend.
//
// Each row of out is a sum of terms, and each term is a weight times a row in memory: one for
// each entry of the matrix, then one for own and one for addend. The terms of all rows form one
// sequence, which is cut into equal shares for blocks and again for the groups of threads in a
// block. So a hub is spread like any other work, and one loop of independent loads does it all.
// The pieces of a cut row are added in a fixed order, with no atomics.
//
// This file includes nothing, so that NVRTC needs no headers for it.

using int64 = long long;

constexpr int THREADS = 256;
// Blocks on a multiprocessor. float64 would spill registers at 4.
template <typename Real>
constexpr int RESIDENT_BLOCKS = sizeof(Real) == 4 ? 4 : 3;
constexpr int BATCH = 6;          // The loads that a thread has in flight. More would spill.
constexpr int TILE_SLOTS = 1024;  // More would take memory from the L1 cache, which holds x.
constexpr int TILE_TERMS = TILE_SLOTS / BATCH * BATCH;
constexpr int WARP = 32;

// Strides count values. Optional arrays are null. Every field has 8 bytes, so there is no padding.
template <typename Real, typename Index>
struct Product {
    const int64* indptr;
    const Index* indices;
    const Real* values;
    const Real* row_scale;
    const Real* column_scale;
    const Real* own_scale;
    const Real* x;
    int64 x_stride;
    const Real* own;
    int64 own_stride;
    const Real* addend;
    int64 addend_stride;
    Real* out;
    int64 out_stride;
    double alpha;
    double beta;
    int64 n_rows;
    int64 width;
    int64 closing_terms;  // After each row's entries: own, addend, or else one that adds nothing.
    int64 lanes;          // The threads of a group. Each sums one vector of columns.
    int64 n_shares;
    int64 share_terms;
    Real* carries;      // For each share, its part of the row that it leaves unfinished...
    int64* carry_rows;  // ...and that row, or -1. Without them, shares keep to whole rows.

    __device__ int64 first_term(int64 row) const { return indptr[row] + closing_terms * row; }
};

template <typename Real, int SIZE>
struct alignas(SIZE * sizeof(Real)) Vector {
    Real values[SIZE];

    __device__ void add(const Vector& other, Real weight = 1) {
#pragma unroll
        for (int i = 0; i < SIZE; ++i) values[i] += weight * other.values[i];
    }

    // Columns past `count` may belong to another view.
    __device__ void store_first(int count, Real* target) const {
#pragma unroll
        for (int i = 0; i < SIZE; ++i)
            if (i < count) target[i] = values[i];
    }
};

struct Place {
    int64 term;
    int64 row;
};

template <typename Real>
struct alignas(8) Factor {
    Real weight;
    int finished_row;  // Counted from the tile's first row; -1 unless this is a row's last term.
};

// The terms that a block works on at once. Empty ones, with no source, fill up the last batch.
template <typename Real>
struct Tile {
    const Real* sources[TILE_SLOTS];
    Factor<Real> factors[TILE_SLOTS];
    int row_ends[TILE_SLOTS];

    __device__ int row_start(int row) const { return row ? row_ends[row - 1] : 0; }

    __device__ int row_of(int term, int n_rows) const {
        int low = 0, high = n_rows;
        while (low < high) {
            const int middle = (low + high) >> 1;
            if (row_ends[middle] <= term) low = middle + 1;
            else high = middle;
        }
        return low;
    }
};

// Where a share starts. A whole warp calls this, to narrow the rows 32-fold with each load.
template <typename Real, typename Index>
__device__ Place find_share(const Product<Real, Index>& p, int64 share) {
    const int64 term = share * p.share_terms;
    int64 row = 0;
    for (int64 span = p.n_rows; span > 0;) {
        const int64 step = (span + WARP - 1) / WARP;
        const int64 probe = row + (threadIdx.x % WARP + 1) * step;
        const bool reached = probe <= p.n_rows && p.first_term(probe) <= term;
        row += __popc(__ballot_sync(~0u, reached)) * step;
        span = step - 1;
    }
    const int64 first = p.first_term(row);
    const bool cuts_row = p.carries && row < p.n_rows && first < term;
    return {cuts_row ? term : first, row};
}

// Fill the tile with `n_terms` terms from `start` on, which lie in its next `n_rows` rows.
template <typename Real, typename Index>
__device__ void fill_tile(
    const Product<Real, Index>& p, Place start, int n_terms, int n_rows, Tile<Real>& tile
) {
#pragma unroll 1
    for (int row = threadIdx.x; row < n_rows; row += THREADS) {
        const int64 end = p.first_term(start.row + row + 1) - start.term;
        tile.row_ends[row] = min(end, int64(2 * TILE_SLOTS));
    }
    __syncthreads();

    // Three loops, so that each round of loads is under way before any of it is needed.
    constexpr int EACH = TILE_SLOTS / THREADS;
    int rows[EACH], terms_left[EACH];
    Index columns[EACH];
    Real values[EACH], row_scales[EACH], column_scales[EACH];
#pragma unroll
    for (int i = 0; i < EACH; ++i) {
        const int term = threadIdx.x + i * THREADS;
        rows[i] = terms_left[i] = columns[i] = 0;
        values[i] = row_scales[i] = column_scales[i] = 1;
        if (term >= n_terms) continue;
        rows[i] = tile.row_of(term, n_rows);
        terms_left[i] = tile.row_ends[rows[i]] - term;
        const int64 row = start.row + rows[i], entry = start.term + term - p.closing_terms * row;
        const bool is_entry = terms_left[i] > p.closing_terms;
        if (is_entry) columns[i] = p.indices[entry];
        if (is_entry && p.values) values[i] = p.values[entry];
        if (const Real* scale = is_entry ? p.row_scale : p.own_scale) row_scales[i] = scale[row];
    }
#pragma unroll
    for (int i = 0; i < EACH; ++i)
        if (p.column_scale && terms_left[i] > p.closing_terms)
            column_scales[i] = p.column_scale[columns[i]];
#pragma unroll
    for (int i = 0; i < EACH; ++i) {
        const int term = threadIdx.x + i * THREADS;
        if (term >= n_terms + BATCH) continue;
        const int64 row = start.row + rows[i];
        const Real* source = nullptr;
        Real weight = Real(p.alpha) * row_scales[i] * values[i] * column_scales[i];
        if (terms_left[i] > p.closing_terms) {
            source = p.x + columns[i] * p.x_stride;
        } else if (terms_left[i] == 1 && p.addend) {
            // It comes last so that, if it is out, the thread that reads it also overwrites it.
            source = p.addend + row * p.addend_stride;
            weight = p.beta;
        } else if (terms_left[i] > 0 && p.own) {
            source = p.own + row * p.own_stride;
        }
        tile.sources[term] = source;
        tile.factors[term] = {weight, terms_left[i] == 1 ? rows[i] : -1};
    }
    __syncthreads();
}

// Add terms [first, stop) to `sum`, handing it to `finish` and clearing it at each row's end.
template <typename Real, int SIZE, typename Finish>
__device__ void sum_terms(
    const Tile<Real>& tile, int first, int stop, int64 column, Vector<Real, SIZE>& sum,
    Finish finish
) {
    for (; first < stop; first += BATCH) {
        Vector<Real, SIZE> loaded[BATCH] = {};
#pragma unroll
        for (int i = 0; i < BATCH; ++i) {
            const Real* source = tile.sources[first + i];
            if (!source) continue;
            __builtin_assume(__isGlobal(source));
            loaded[i] = *reinterpret_cast<const Vector<Real, SIZE>*>(source + column);
        }
#pragma unroll
        for (int i = 0; i < BATCH; ++i) {
            const Factor<Real> factor = tile.factors[first + i];
            sum.add(loaded[i], factor.weight);
            if (factor.finished_row < 0) continue;
            finish(factor.finished_row, sum);
            sum = {};
        }
    }
}

// One block for each share and each panel of `lanes` vectors. The rows of x, own and addend are
// aligned to a vector and readable up to a whole one; those of out need be neither.
template <typename Real, typename Index, int SIZE>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS<Real>)
sum_shares(const Product<Real, Index> p) {
    using Sum = Vector<Real, SIZE>;
    __shared__ Place bounds[2];
    __shared__ Tile<Real> tile;
    __shared__ Sum heads[THREADS], tails[THREADS];

    // Panels change slowest, so that the blocks which run together share one in the L2 cache.
    const unsigned share = blockIdx.x % unsigned(p.n_shares);
    const unsigned panel = blockIdx.x / unsigned(p.n_shares);
    if (threadIdx.x < 2 * WARP) {
        const Place bound = find_share(p, share + threadIdx.x / WARP);
        if (threadIdx.x % WARP == 0) bounds[threadIdx.x / WARP] = bound;
    }
    __syncthreads();

    const int lanes = p.lanes, n_groups = THREADS / lanes;
    const int group = int(threadIdx.x) / lanes, lane = int(threadIdx.x) % lanes;
    const int64 column = (int64(panel) * lanes + lane) * SIZE;
    const int n_columns = group < n_groups ? min(p.width - column, int64(SIZE)) : 0;
    const bool aligned_out = (int64(p.out) | p.out_stride * sizeof(Real)) % sizeof(Sum) == 0;

    Place start = bounds[0];
    Sum sum = {};  // Between tiles, the first group keeps the unfinished row here.
    while (start.term < bounds[1].term) {
        const int n_terms = min(bounds[1].term - start.term, int64(TILE_TERMS));
        const int n_rows = min(min(bounds[1].row + 1, p.n_rows) - start.row, int64(n_terms));
        fill_tile(p, start, n_terms, n_rows, tile);

        Real* const out = p.out + start.row * p.out_stride + column;
        const auto store = [&](int row, const Sum& total) {
            Real* const target = out + row * p.out_stride;
            if (aligned_out && n_columns == SIZE) *reinterpret_cast<Sum*>(target) = total;
            else total.store_first(n_columns, target);
        };
        const int run = (n_terms + n_groups * BATCH - 1) / (n_groups * BATCH) * BATCH;
        // The first row that a group finishes may have begun in earlier groups, so it waits.
        int head_row = -1;
        if (n_columns > 0) {
            const int first = group * run, stop = min(first + run, n_terms);
            sum_terms(tile, first, stop, column, sum, [&](int row, const Sum& total) {
                if (head_row >= 0) return store(row, total);
                heads[threadIdx.x] = total;
                head_row = row;
            });
        }
        tails[threadIdx.x] = sum;
        const int head_group = head_row < 0 ? group : tile.row_start(head_row) / run;
        const int open_row = tile.row_of(n_terms, n_rows);
        const int open_group = tile.row_start(open_row) / run;
        __syncthreads();

        if (head_row >= 0) {
            sum = heads[threadIdx.x];
            for (int back = group - head_group; back > 0; --back)
                sum.add(tails[threadIdx.x - back * lanes]);
            store(head_row, sum);
        }
        sum = {};
        if (group == 0)
            for (int other = open_group; other * run < n_terms; ++other)
                sum.add(tails[threadIdx.x + other * lanes]);
        start = {start.term + n_terms, start.row + open_row};
    }

    if (!p.carries || group > 0) return;
    sum.store_first(n_columns, p.carries + share * p.width + column);
    if (column == 0) p.carry_rows[share] = p.first_term(start.row) < start.term ? start.row : -1;
}

// One thread for each value of `carries`. The share in which a cut row starts adds all its pieces.
template <typename Real, typename Index>
__global__ void __launch_bounds__(THREADS) add_carries(const Product<Real, Index> p) {
    const int64 place = int64(blockIdx.x) * THREADS + threadIdx.x, share = place / p.width;
    if (share >= p.n_shares) return;
    const int64 row = p.carry_rows[share];
    if (row < 0 || p.first_term(row) < share * p.share_terms) return;
    const int n_pieces = (p.first_term(row + 1) - 1) / p.share_terms - share;
    Real* const target = p.out + row * p.out_stride + (place - share * p.width);
    Real sum = *target;
#pragma unroll 16
    for (int piece = 0; piece < n_pieces; ++piece) sum += p.carries[place + piece * p.width];
    *target = sum;
}

// NVRTC is asked for one kernel at a time. A build ahead of time has to name them.
#ifdef SPMM_INSTANTIATE_ALL
#define INSTANTIATE(Index)                                                         \
    template __global__ void sum_shares<float, Index, 1>(Product<float, Index>);   \
    template __global__ void sum_shares<float, Index, 2>(Product<float, Index>);   \
    template __global__ void sum_shares<float, Index, 4>(Product<float, Index>);   \
    template __global__ void sum_shares<double, Index, 1>(Product<double, Index>); \
    template __global__ void sum_shares<double, Index, 2>(Product<double, Index>); \
    template __global__ void add_carries<float, Index>(Product<float, Index>);     \
    template __global__ void add_carries<double, Index>(Product<double, Index>);
INSTANTIATE(int)
INSTANTIATE(int64)
#endif
