#include "collsim/replay/protocol/channel.hpp"

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <fcntl.h>

#include "protocol/wire.hpp"

namespace collsim::replay {
namespace {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;

constexpr std::size_t short_frame = KiB;
constexpr std::size_t any_frame = std::numeric_limits<std::size_t>::max();

/// Asio's sockets would otherwise stay open in the programs that this one starts.
void close_on_exec(int descriptor) {
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

}  // namespace

class Network::Service {
 public:
  Service() = default;
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service() {
    work_.reset();
    thread_.join();
  }

  std::mutex mutex;  ///< for all that the threads share, in the connections too
  std::condition_variable input_came;
  std::condition_variable output_went;
  bool has_input = false;
  asio::io_context context;
  Tcp::acceptor acceptor{context};

 private:
  asio::executor_work_guard<asio::io_context::executor_type> work_{context.get_executor()};
  std::thread thread_{[this] { context.run(); }};
};

/// Only the service's thread touches the socket.
class Channel::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Network::Service& service, Tcp::socket socket)
      : service_(service), socket_(std::move(socket)) {}

  void start() {
    post([this] { configure(); });
  }

  bool connect(const Tcp::endpoint& endpoint, Seconds patience) {
    post([this, endpoint] {
      socket_.async_connect(endpoint, [this, kept = shared_from_this()](ErrorCode error) {
        if (error) return close();
        configure();
      });
    });
    std::unique_lock lock(service_.mutex);
    service_.output_went.wait_for(lock, patience, [&] { return is_ready_ || is_closed_; });
    return is_ready_;
  }

  void start_reading(std::size_t limit) {
    post([this, limit] { read_header(limit); });
  }

  void end() {
    post([this] { close(); });
  }

  void queue(Topic topic, std::string_view body, std::size_t longest_backlog) {
    const std::scoped_lock lock(service_.mutex);
    if (has_write_failed_ || outgoing_.size() - sent_ > longest_backlog) return;
    const bool is_idle = outgoing_.empty();
    encode_into(outgoing_, topic);
    encode_into(outgoing_, body.size());
    outgoing_ += body;
    if (is_idle) post([this] { write(); });
  }

  bool wait_until_sent(Seconds patience) {
    std::unique_lock lock(service_.mutex);
    while (!outgoing_.empty() && !has_write_failed_) {
      const std::uint64_t before = writes_;
      const auto has_moved = [&] { return writes_ != before || has_write_failed_; };
      if (!service_.output_went.wait_for(lock, patience, has_moved)) break;
    }
    return outgoing_.empty() && !has_write_failed_;
  }

  std::vector<Frame> take_frames(bool& is_closed, Seconds& last_heard) {
    const std::scoped_lock lock(service_.mutex);
    is_closed = is_closed_;
    last_heard = last_heard_;
    return std::exchange(frames_, {});
  }

 private:
  template <typename Work>
  void post(Work work) {
    asio::post(service_.context, [work = std::move(work), kept = shared_from_this()] { work(); });
  }

  void configure() {
    ErrorCode error;
    close_on_exec(socket_.native_handle());
    std::ignore = socket_.set_option(Tcp::no_delay(true), error);
    if (socket_.non_blocking(true, error)) return close();
    const std::scoped_lock lock(service_.mutex);
    is_ready_ = true;
    service_.output_went.notify_all();
  }

  void close() {
    ErrorCode ignored;
    std::ignore = socket_.close(ignored);
    const std::scoped_lock lock(service_.mutex);
    is_closed_ = service_.has_input = true;
    service_.input_came.notify_all();
    service_.output_went.notify_all();
  }

  /// Writes at once what fits, so that a last word is out before the connection is closed.
  void write() {
    const std::scoped_lock lock(service_.mutex);
    ErrorCode error;
    const std::size_t taken = socket_.write_some(asio::buffer(outgoing_) + sent_, error);
    sent_ += taken;
    if (taken > 0) ++writes_;
    has_write_failed_ = error && error != asio::error::would_block;
    service_.output_went.notify_all();
    if (has_write_failed_ || sent_ == outgoing_.size()) {
      outgoing_.clear();
      sent_ = 0;
      return;
    }
    socket_.async_wait(Tcp::socket::wait_write,
                       [kept = shared_from_this()](ErrorCode /*error*/) { kept->write(); });
  }

  /// Fills `buffer`. Each piece counts as a sign of life, since a large frame may take long.
  template <typename Next>
  void read_then(asio::mutable_buffer buffer, Next next) {
    const auto note_piece = [this](ErrorCode error, std::size_t bytes) {
      if (bytes > 0) note_heard();
      return asio::transfer_all()(error, bytes);
    };
    asio::async_read(socket_, buffer, note_piece,
                     [next, kept = shared_from_this()](ErrorCode error, std::size_t /*bytes*/) {
                       if (error) return kept->close();
                       next();
                     });
  }

  void note_heard() {
    const std::scoped_lock lock(service_.mutex);
    last_heard_ = now();
  }

  void read_header(std::size_t limit) {
    read_then(asio::buffer(header_), [this, limit] {
      std::string_view bytes(header_.data(), header_.size());
      std::size_t size = 0;
      decode_into(bytes, arriving_.topic);
      decode_into(bytes, size);
      if (size > limit) return close();
      arriving_.body.resize(size);
      read_then(asio::buffer(arriving_.body), [this, limit] {
        deliver();
        if (limit == any_frame) read_header(limit);
      });
    });
  }

  void deliver() {
    const std::scoped_lock lock(service_.mutex);
    last_heard_ = now();
    frames_.push_back(std::exchange(arriving_, {}));
    service_.has_input = true;
    service_.input_came.notify_all();
  }

  Network::Service& service_;
  Tcp::socket socket_;
  std::array<char, sizeof(Topic) + sizeof(std::size_t)> header_{};
  Frame arriving_{};

  // Under the service's mutex.
  std::vector<Frame> frames_;
  Seconds last_heard_ = now();
  std::string outgoing_;
  std::size_t sent_ = 0;  ///< of `outgoing_`
  std::uint64_t writes_ = 0;
  bool is_ready_ = false;
  bool is_closed_ = false;
  bool has_write_failed_ = false;
};

Channel::Channel(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory runs out
Channel::~Channel() {
  connection_->end();
}

void Channel::read_one_short_frame() {
  connection_->start_reading(short_frame);
}

void Channel::read_all_frames() {
  connection_->start_reading(any_frame);
}

bool Channel::send(Topic topic, std::string_view body, Seconds patience) {
  connection_->queue(topic, body, any_frame);
  return connection_->wait_until_sent(patience);
}

void Channel::notify(Topic topic, std::string_view body) {
  connection_->queue(topic, body, short_frame);
}

std::vector<Frame> Channel::receive() {
  return connection_->take_frames(is_closed_, last_heard_);
}

Network::Network() : service_(std::make_unique<Service>()) {}

Network::~Network() = default;

std::unique_ptr<Channel> Network::dial(const std::string& host, int port, Seconds patience) {
  ErrorCode unknown;
  Tcp::resolver resolver(service_->context);
  for (const auto& entry :
       resolver.resolve(host, std::to_string(port), Tcp::resolver::numeric_service, unknown)) {
    const auto connection =
        std::make_shared<Channel::Connection>(*service_, Tcp::socket(service_->context));
    auto channel = std::make_unique<Channel>(connection);
    if (connection->connect(entry.endpoint(), patience)) return channel;
  }
  return nullptr;
}

int Network::listen(const Address& address) {
  Tcp::acceptor& acceptor = service_->acceptor;
  const std::string& host = address.hosts.at(0);
  ErrorCode error;
  asio::ip::address own = asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host, error);
  try {
    if (!error && own.is_loopback()) {
      acceptor.open(own.is_v6() ? Tcp::v6() : Tcp::v4());
    } else if (!acceptor.open(Tcp::v6(), error)) {
      own = asio::ip::address_v6::any();
      acceptor.set_option(asio::ip::v6_only(false));
    } else {
      own = asio::ip::address_v4::any();
      acceptor.open(Tcp::v4());
    }
    close_on_exec(acceptor.native_handle());
    acceptor.set_option(Tcp::acceptor::reuse_address(true));
    acceptor.non_blocking(true);
    acceptor.bind({own, static_cast<std::uint16_t>(address.port)});
    acceptor.listen();
    return acceptor.local_endpoint().port();
  } catch (const boost::system::system_error& failure) {
    throw RuntimeFailure(fmt::format("cannot listen at {} ({}). Give {} another", address.text(),
                                     failure.code().message(), flag::rendezvous));
  }
}

std::unique_ptr<Channel> Network::accept() {
  ErrorCode nobody;
  Tcp::socket socket(service_->context);
  if (service_->acceptor.accept(socket, nobody)) return nullptr;
  const auto connection = std::make_shared<Channel::Connection>(*service_, std::move(socket));
  connection->start();
  return std::make_unique<Channel>(connection);
}

void Network::stop_listening() {
  ErrorCode ignored;
  std::ignore = service_->acceptor.close(ignored);
}

void Network::wait_for_input(Seconds patience) {
  std::unique_lock lock(service_->mutex);
  service_->input_came.wait_for(lock, patience, [&] { return service_->has_input; });
  service_->has_input = false;
}

}  // namespace collsim::replay
