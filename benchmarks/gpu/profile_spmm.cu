// One filter step on a power-law graph, checked against the host. It is there to be profiled:
//
//     ncu --set full --import-source yes build/profile_spmm [ROWS DEGREE WIDTH LANES SHARE_TERMS]
//
// The last two are what spmm_plan.py chooses in Python. Here they are free, to try others.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "spmm.cu"

namespace {

constexpr int VECTOR_SIZE = 4;
constexpr double TOLERANCE = 2e-5;

int64 ceil_div(int64 dividend, int64 divisor) { return (dividend + divisor - 1) / divisor; }

void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(status));
    std::exit(1);
}

template <typename T>
T* to_device(const std::vector<T>& host) {
    T* device;
    check(cudaMalloc(&device, host.size() * sizeof(T)));
    check(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
    return device;
}

template <typename Argument>
void launch(void (*kernel)(Argument), int64 blocks, Argument argument) {
    void* arguments[] = {&argument};
    check(cudaLaunchKernel(kernel, blocks, THREADS, arguments));
}

// out = scale * (A @ (scale * x) + x), where A has no weights.
struct Step {
    int64 n_rows, width, stride;
    std::vector<int64> indptr{0};
    std::vector<int> indices;
    std::vector<float> scale, x;

    Step(int64 n_rows, int64 degree, int64 width)
        : n_rows(n_rows), width(width), stride(ceil_div(width, VECTOR_SIZE) * VECTOR_SIZE) {
        std::mt19937 engine(0);
        std::uniform_real_distribution<double> uniform;
        // The degree of the node of rank r falls as 1 / sqrt(r).
        for (int64 row = 0; row < n_rows; ++row) {
            const int64 length = std::llround(degree / 2.0 * std::sqrt(n_rows / (row + 1.0)));
            for (int64 i = 0; i < length; ++i)
                indices.push_back(n_rows * std::pow(uniform(engine), 2));
            indptr.push_back(indices.size());
            scale.push_back(1 / std::sqrt(length + 1.0));
        }
        x.resize(n_rows * stride);
        for (float& value : x) value = 2 * uniform(engine) - 1;
    }

    std::vector<float> run_on_device(int64 lanes, int64 share_terms) const {
        std::vector<float> out(x.size(), NAN);
        Product<float, int> p = {};
        p.indptr = to_device(indptr);
        p.indices = to_device(indices);
        p.row_scale = p.column_scale = p.own_scale = to_device(scale);
        p.x = p.own = to_device(x);
        p.out = to_device(out);
        p.x_stride = p.own_stride = p.out_stride = stride;
        p.alpha = 1;
        p.n_rows = n_rows;
        p.width = width;
        p.closing_terms = 1;
        p.lanes = lanes;
        p.share_terms = share_terms;
        p.n_shares = ceil_div(indices.size() + n_rows, share_terms);
        p.carries = to_device(std::vector<float>(p.n_shares * width, NAN));
        p.carry_rows = to_device(std::vector<int64>(p.n_shares));

        const int64 n_panels = ceil_div(width, lanes * VECTOR_SIZE);
        launch(sum_shares<float, int, VECTOR_SIZE>, p.n_shares * n_panels, p);
        launch(add_carries<float, int>, ceil_div(p.n_shares * width, THREADS), p);
        check(cudaMemcpy(out.data(), p.out, out.size() * sizeof(float), cudaMemcpyDeviceToHost));
        return out;
    }

    // The norm of the difference over that of the exact result. A value left unwritten gives NaN.
    double error_of(const std::vector<float>& out) const {
        double squared_error = 0, squared_norm = 0;
        for (int64 row = 0; row < n_rows; ++row) {
            std::vector<double> sums(&x[row * stride], &x[row * stride] + width);
            for (int64 entry = indptr[row]; entry < indptr[row + 1]; ++entry)
                for (int64 column = 0, source = indices[entry]; column < width; ++column)
                    sums[column] += double(scale[source]) * x[source * stride + column];
            for (int64 column = 0; column < width; ++column) {
                const double exact = scale[row] * sums[column];
                squared_error += std::pow(out[row * stride + column] - exact, 2);
                squared_norm += exact * exact;
            }
        }
        return std::sqrt(squared_error / squared_norm);
    }
};

}  // namespace

int main(int argc, char** argv) {
    const auto argument = [&](int place, int64 fallback) {
        return place < argc ? std::atoll(argv[place]) : fallback;
    };
    const int64 n_rows = argument(1, 200000), degree = argument(2, 16), width = argument(3, 128);
    const int64 lanes = argument(4, std::min<int64>(WARP, ceil_div(width, VECTOR_SIZE)));
    const int64 share_terms = argument(5, TILE_TERMS);
    if (argc > 6 || std::min({n_rows, degree, width, lanes, share_terms}) < 1 || lanes > THREADS) {
        std::fprintf(stderr, "Usage: %s [ROWS DEGREE WIDTH LANES SHARE_TERMS]\n", argv[0]);
        std::fprintf(stderr, "All are positive integers, and LANES is at most %d.\n", THREADS);
        return 2;
    }
    const Step step(n_rows, degree, width);
    const double error = step.error_of(step.run_on_device(lanes, share_terms));
    const bool right = error <= TOLERANCE;
    std::printf(
        "%lld rows, %zu entries, %lld columns: relative error %.1e, %s\n", n_rows,
        step.indices.size(), width, error, right ? "right" : "WRONG"
    );
    return right ? 0 : 1;
}
