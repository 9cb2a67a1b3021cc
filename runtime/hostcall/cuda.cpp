#include <cstring>
#include <stdexcept>
#include <string>

#include <flowrun/hostcall_cuda.hpp>

namespace flowrun::hostcall {
namespace {

void check(cudaError_t status, const std::string& action) {
  if (status == cudaSuccess) return;
  throw std::runtime_error{"device stdio: cannot " + action + ": " + cudaGetErrorString(status)};
}

// Copies and fills on the default stream may return early, and other streams need not wait for it.
void settle() { check(cudaStreamSynchronize(nullptr), "set up the device"); }

}  // namespace

Link attach_cuda(Service& service) {
  const std::size_t mapped_bytes = service.channel_size().mapped_bytes();
  ChannelMemory memory{};
  void* address = nullptr;

  check(cudaHostAlloc(&address, mapped_bytes, cudaHostAllocMapped), "allocate mapped memory");
  memory.mapped = {address, cudaFreeHost};
  std::memset(address, 0, mapped_bytes);
  check(cudaHostGetDevicePointer(&memory.mapped_on_device, address, 0), "map host memory");

  check(cudaMalloc(&address, ChannelSize::device_bytes()), "allocate device memory");
  memory.device = {address, cudaFree};
  check(cudaMemset(address, 0, ChannelSize::device_bytes()), "clear device memory");
  settle();
  return service.attach(std::move(memory));
}

void connect(const Link& symbol, const Link& link) {
  check(cudaMemcpyToSymbol(&symbol, &link, sizeof link), "connect the module");
  settle();
}

bool uses_stdio(cudaLibrary_t library) {
  void* address = nullptr;
  const cudaError_t status = cudaLibraryGetGlobal(&address, nullptr, library, kLinkSymbol);
  if (status == cudaErrorSymbolNotFound || status == cudaErrorInvalidSymbol) {
    cudaGetLastError();  // or the next launch would be blamed for it
    return false;
  }
  check(status, "inspect the module");
  return true;
}

void connect(cudaLibrary_t library, const Link& link) {
  void* address = nullptr;
  std::size_t bytes = 0;
  check(cudaLibraryGetGlobal(&address, &bytes, library, kLinkSymbol), "find the module's link");
  if (bytes != sizeof link) {
    throw std::runtime_error{"device stdio: the module was built with another version of it"};
  }
  check(cudaMemcpy(address, &link, sizeof link, cudaMemcpyHostToDevice), "connect the module");
  settle();
}

}  // namespace flowrun::hostcall
