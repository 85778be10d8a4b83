/*
 * The ip, tcp and udp providers. A probe's guard fills in this->$net from a packet or a socket, and
 * the translators read that; their input only selects them.
 */

#pragma D provides in6_addr_t in_port_t
typedef struct in6_addr in6_addr_t;
typedef uint16_t in_port_t;

#pragma D provides $half $word
inline uint16_t $half[uint8_t *at] = ntohs(*(uint16_t *)at);
inline uint32_t $word[uint8_t *at] = ntohl(*(uint32_t *)at);

#pragma D provides $net $packet_is $sends $arrives $is_delivered $changes_state $owns_socket
struct $net {
	struct sk_buff *packet; /* NULL for a change of state, which reads as one that came in */
	struct sock *socket;	/* NULL unless it is a whole one */
	uint8_t *ip, *transport;
	int version, protocol, payload, outbound, state, old_state;
};

this struct $net $net;

inline int $header_size = this->$net.version == 4 ? (this->$net.ip[0] & 15) * 4 : 40;
inline int $stated_payload = this->$net.version == 4 ?
	$half[this->$net.ip + 2] - $header_size : $half[this->$net.ip + 4];

/* A later fragment has no transport header. A packet of over 64k states no length. */
inline int $is_ip[struct sk_buff *b, uint8_t *ip] =
	(ntohs(b->protocol) == 0x800 || ntohs(b->protocol) == 0x86dd) && (
	this->$net.packet = b,
	this->$net.ip = ip,
	this->$net.version = this->$net.ip[0] >> 4,
	this->$net.protocol = this->$net.ip[this->$net.version == 4 ? 9 : 6],
	this->$net.transport = this->$net.version == 4 && $half[this->$net.ip + 6] & 0x1fff ?
		NULL : this->$net.ip + $header_size,
	this->$net.payload = $stated_payload,
	this->$net.payload = this->$net.payload > 0 ? this->$net.payload :
		b->len - (this->$net.ip - b->data) - $header_size,
	1);

/* A connection that is half open has only its listener, and one in TIME_WAIT has nothing. */
inline int $take_socket[struct sock *s] = (
	this->$net.state = s ? s->__sk_common.skc_state : TCP_STATE_CLOSED,
	this->$net.socket = this->$net.state == TCP_STATE_TIME_WAIT ? NULL :
		this->$net.state == TCP_NEW_SYN_RECV ? s->__sk_common.skc_listener : s,
	this->$net.state = this->$net.state == TCP_NEW_SYN_RECV ?
		TCP_STATE_SYN_RECEIVED : this->$net.state,
	1);

/* Once for each packet: not as it is forwarded, nor at a device that is stacked on another. */
inline int $sends[struct sk_buff *b] = !b->skb_iif && b->dev->lower_level <= 1 &&
	$is_ip[b, b->head + b->network_header] && (this->$net.outbound = 1) && $take_socket[b->sk];
inline int $arrives[struct sk_buff *b] = b->pkt_type != 3 /* PACKET_OTHERHOST */ &&
	!(b->dev->priv_flags & IFF_BRIDGE_PORT) && $is_ip[b, b->data];
inline int $is_delivered[struct sk_buff *b] =
	$is_ip[b, b->head + b->network_header] && $take_socket[b->sk];
inline int $packet_is[int protocol] = this->$net.protocol == protocol && this->$net.transport;

/* A socket of IPv6 has 127.0.0.6 for an IPv4 address, unless its peer is of IPv4. */
inline int $changes_state[struct sock *s, int from, int to] = s->sk_protocol == IPPROTO_TCP && (
	this->$net.socket = s,
	this->$net.old_state = from,
	this->$net.state = to,
	this->$net.protocol = IPPROTO_TCP,
	this->$net.version = s->__sk_common.skc_family == AF_INET ||
		s->__sk_common.skc_daddr && s->__sk_common.skc_daddr != htonl(0x7f000006) ? 4 : 6);

inline int $owns_socket = this->$net.socket &&
	$is_in_cgroup(this->$net.socket->sk_cgrp_data.cgroup, $cgroup);

#pragma D provides $address $port $local_address $remote_address $is_local $tcp_flags
inline struct sock_common *$common = &this->$net.socket->__sk_common;
inline string $socket_address[int remote] = this->$net.version == 4 ?
	inet_ntop(AF_INET, remote ? &$common->skc_daddr : &$common->skc_rcv_saddr) :
	$has("struct sock_common", "skc_v6_daddr") ?
	inet_ntop(AF_INET6, remote ? &$common->skc_v6_daddr : &$common->skc_v6_rcv_saddr) : "";
/* 0 is the source, and 1 the destination. */
inline string $address[int end] = !this->$net.packet ? $socket_address[!end] :
	inet_ntop(this->$net.version == 4 ? AF_INET : AF_INET6,
		  this->$net.ip + (this->$net.version == 4 ? 12 + 4 * end : 8 + 16 * end));
inline uint16_t $port[int end] = this->$net.packet ? $half[this->$net.transport + 2 * end] :
	end ? ntohs(((struct inet_sock *)this->$net.socket)->inet_sport) : ntohs($common->skc_dport);
inline string $local_address = $address[!this->$net.outbound];
inline string $remote_address = $address[this->$net.outbound];
inline int $is_local = this->$net.packet && this->$net.packet->dev ?
	(this->$net.packet->dev->flags & IFF_LOOPBACK) != 0 : $local_address == $remote_address;
inline uint8_t $tcp_flags = this->$net.packet ? this->$net.transport[13] : 0;

/* A socket does not know its process, so that is noted when it connects or listens. */
#pragma D provides $socket_pid
pid_t $connected_by[struct sock *], $listened_by[uint64_t];
inline uint64_t $listening_key[struct sock *s] =
	(uint64_t)s->__sk_common.skc_net.net << 16 | s->__sk_common.skc_num;
inline pid_t $socket_pid = !this->$net.socket ? 0 :
	this->$net.protocol != IPPROTO_TCP ? (this->$net.outbound ? pid : 0) :
	this->$net.state == TCP_STATE_SYN_SENT && !this->$net.packet ? pid :
	$connected_by[this->$net.socket] ? $connected_by[this->$net.socket] :
	$listened_by[$listening_key[this->$net.socket]];

rawtp:::inet_sock_set_state
{
	if (args[2] == TCP_STATE_SYN_SENT && $in_scope)
		$connected_by[args[0]] = pid;
	else if (args[2] == TCP_STATE_LISTEN && $in_scope)
		$listened_by[$listening_key[args[0]]] = pid;
	else if (args[2] == TCP_STATE_CLOSED)
		$connected_by[args[0]] = 0;
}

#pragma D provides pktinfo_t csinfo_t ipinfo_t ifinfo_t
typedef struct pktinfo {
	uintptr_t pkt_addr;
} pktinfo_t;

translator pktinfo_t < struct $net *unused > {
	pkt_addr = (uintptr_t)this->$net.packet;
};

typedef struct csinfo {
	uintptr_t cs_addr;
	uint64_t cs_cid;
	pid_t cs_pid;
	int cs_zoneid;
} csinfo_t;

translator csinfo_t < struct $net *unused > {
	cs_addr = (uintptr_t)this->$net.socket;
	cs_cid = (uint64_t)this->$net.socket;
	cs_pid = $socket_pid;
	cs_zoneid = 0;
};

typedef struct ipinfo {
	uint8_t ip_ver;
	uint32_t ip_plength;
	string ip_saddr, ip_daddr;
} ipinfo_t;

translator ipinfo_t < struct $net *unused > {
	ip_ver = this->$net.version;
	ip_plength = this->$net.payload;
	ip_saddr = $address[0];
	ip_daddr = $address[1];
};

typedef struct ifinfo {
	string if_name;
	int8_t if_local;
	int if_ipstack;
	uintptr_t if_addr;
} ifinfo_t;

translator ifinfo_t < struct $net *unused > {
	if_name = this->$net.packet->dev ? stringof(this->$net.packet->dev->name) : "<none>";
	if_local = $is_local;
	if_ipstack = 0;
	if_addr = (uintptr_t)this->$net.packet->dev;
};

#pragma D provides ipv4info_t ipv6info_t
inline string $protocol_name = this->$net.protocol == IPPROTO_TCP ? "TCP" :
	this->$net.protocol == IPPROTO_UDP ? "UDP" : this->$net.protocol == IPPROTO_ICMP ? "ICMP" :
	this->$net.protocol == IPPROTO_ICMPV6 ? "ICMPV6" :
	this->$net.protocol == IPPROTO_IGMP ? "IGMP" :
	this->$net.protocol == IPPROTO_SCTP ? "SCTP" : lltostr(this->$net.protocol);
inline int $v4 = this->$net.version == 4;

typedef struct ipv4info {
	uint8_t ipv4_ver, ipv4_ihl, ipv4_tos;
	uint16_t ipv4_length, ipv4_ident;
	uint8_t ipv4_flags;
	uint16_t ipv4_offset;
	uint8_t ipv4_ttl, ipv4_protocol;
	string ipv4_protostr;
	uint16_t ipv4_checksum;
	ipaddr_t ipv4_src, ipv4_dst;
	string ipv4_saddr, ipv4_daddr;
	struct iphdr *ipv4_hdr;
} ipv4info_t;

translator ipv4info_t < struct $net *unused > {
	ipv4_ver = $v4 ? 4 : 0;
	ipv4_ihl = $v4 ? (this->$net.ip[0] & 15) * 4 : 0;
	ipv4_tos = $v4 ? this->$net.ip[1] : 0;
	ipv4_length = $v4 ? $half[this->$net.ip + 2] : 0;
	ipv4_ident = $v4 ? $half[this->$net.ip + 4] : 0;
	ipv4_flags = $v4 ? this->$net.ip[6] >> 5 : 0;
	ipv4_offset = $v4 ? $half[this->$net.ip + 6] & 0x1fff : 0;
	ipv4_ttl = $v4 ? this->$net.ip[8] : 0;
	ipv4_protocol = $v4 ? this->$net.protocol : 0;
	ipv4_protostr = $v4 ? $protocol_name : "<null>";
	ipv4_checksum = $v4 ? $half[this->$net.ip + 10] : 0;
	ipv4_src = $v4 ? *(ipaddr_t *)(this->$net.ip + 12) : 0;
	ipv4_dst = $v4 ? *(ipaddr_t *)(this->$net.ip + 16) : 0;
	ipv4_saddr = $v4 ? $address[0] : "<unknown>";
	ipv4_daddr = $v4 ? $address[1] : "<unknown>";
	ipv4_hdr = (struct iphdr *)($v4 ? this->$net.ip : NULL);
};

typedef struct ipv6info {
	uint8_t ipv6_ver, ipv6_tclass;
	uint32_t ipv6_flow;
	uint16_t ipv6_plen;
	uint8_t ipv6_nexthdr;
	string ipv6_nextstr;
	uint8_t ipv6_hlim;
	struct in6_addr *ipv6_src, *ipv6_dst;
	string ipv6_saddr, ipv6_daddr;
	struct ipv6hdr *ipv6_hdr;
} ipv6info_t;

translator ipv6info_t < struct $net *unused > {
	ipv6_ver = $v4 ? 0 : 6;
	ipv6_tclass = $v4 ? 0 : $half[this->$net.ip] >> 4;
	ipv6_flow = $v4 ? 0 : $word[this->$net.ip] & 0xfffff;
	ipv6_plen = $v4 ? 0 : $half[this->$net.ip + 4];
	ipv6_nexthdr = $v4 ? 0 : this->$net.protocol;
	ipv6_nextstr = $v4 ? "<null>" : $protocol_name;
	ipv6_hlim = $v4 ? 0 : this->$net.ip[7];
	ipv6_src = (struct in6_addr *)($v4 ? NULL : this->$net.ip + 8);
	ipv6_dst = (struct in6_addr *)($v4 ? NULL : this->$net.ip + 24);
	ipv6_saddr = $v4 ? "<unknown>" : $address[0];
	ipv6_daddr = $v4 ? "<unknown>" : $address[1];
	ipv6_hdr = (struct ipv6hdr *)($v4 ? NULL : this->$net.ip);
};

#pragma D provides udpinfo_t udpsinfo_t
typedef struct udpinfo {
	uint16_t udp_sport, udp_dport, udp_length, udp_checksum;
	struct udphdr *udp_hdr;
} udpinfo_t;

translator udpinfo_t < struct $net *unused > {
	udp_sport = $port[0];
	udp_dport = $port[1];
	udp_length = $half[this->$net.transport + 4];
	udp_checksum = $half[this->$net.transport + 6];
	udp_hdr = (struct udphdr *)this->$net.transport;
};

typedef struct udpsinfo {
	uintptr_t udps_addr;
	uint16_t udps_lport, udps_rport;
	string udps_laddr, udps_raddr;
} udpsinfo_t;

translator udpsinfo_t < struct $net *unused > {
	udps_addr = (uintptr_t)this->$net.socket;
	udps_lport = $port[!this->$net.outbound];
	udps_rport = $port[this->$net.outbound];
	udps_laddr = $local_address;
	udps_raddr = $remote_address;
};

#pragma D provides tcpinfo_t tcpsinfo_t tcplsinfo_t
typedef struct tcpinfo {
	uint16_t tcp_sport, tcp_dport;
	uint32_t tcp_seq, tcp_ack;
	uint8_t tcp_offset, tcp_flags;
	uint16_t tcp_window, tcp_checksum, tcp_urgent;
	struct tcphdr *tcp_hdr;
} tcpinfo_t;

translator tcpinfo_t < struct $net *unused > {
	tcp_sport = $port[0];
	tcp_dport = $port[1];
	tcp_seq = this->$net.packet ? $word[this->$net.transport + 4] : 0;
	tcp_ack = this->$net.packet ? $word[this->$net.transport + 8] : 0;
	tcp_offset = this->$net.packet ? (this->$net.transport[12] >> 4) * 4 : 0;
	tcp_flags = $tcp_flags;
	tcp_window = this->$net.packet ? $half[this->$net.transport + 14] : 0;
	tcp_checksum = this->$net.packet ? $half[this->$net.transport + 16] : 0;
	tcp_urgent = this->$net.packet ? $half[this->$net.transport + 18] : 0;
	tcp_hdr = (struct tcphdr *)this->$net.transport;
};

typedef struct tcpsinfo {
	uintptr_t tcps_addr;
	int tcps_local;
	uint16_t tcps_lport, tcps_rport;
	string tcps_laddr, tcps_raddr;
	int tcps_state;
	uint32_t tcps_iss, tcps_irs, tcps_suna, tcps_snxt, tcps_rack, tcps_rnxt, tcps_swnd;
	int32_t tcps_snd_ws;
	uint32_t tcps_rwnd;
	int32_t tcps_rcv_ws;
	uint32_t tcps_cwnd, tcps_cwnd_ssthresh, tcps_rto, tcps_mss, tcps_rtt, tcps_rtt_sd;
	int tcps_retransmit;
} tcpsinfo_t;

/* The kernel sends some resets through a raw socket of its own. */
inline int $has_tcp = this->$net.socket && this->$net.socket->sk_type == SOCK_STREAM;
inline struct tcp_sock *$tcp = (struct tcp_sock *)this->$net.socket;

translator tcpsinfo_t < struct $net *unused > {
	tcps_addr = (uintptr_t)this->$net.socket;
	tcps_local = $is_local;
	tcps_lport = $port[!this->$net.outbound];
	tcps_rport = $port[this->$net.outbound];
	tcps_laddr = $local_address;
	tcps_raddr = $remote_address;
	tcps_state = this->$net.state;
	tcps_iss = $has_tcp ? $tcp->snd_una - $tcp->bytes_acked : 0;
	tcps_irs = $has_tcp ? $tcp->rcv_nxt - $tcp->bytes_received - 1 : 0;
	tcps_suna = $has_tcp ? $tcp->snd_una : 0;
	tcps_snxt = $has_tcp ? $tcp->snd_nxt : 0;
	tcps_rack = $has_tcp ? $tcp->rcv_wup : 0;
	tcps_rnxt = $has_tcp ? $tcp->rcv_nxt : 0;
	tcps_swnd = $has_tcp ? $tcp->snd_wnd : 0;
	tcps_snd_ws = $has_tcp ? $tcp->rx_opt.snd_wscale : 0;
	tcps_rwnd = $has_tcp ? $tcp->rcv_wnd : 0;
	tcps_rcv_ws = $has_tcp ? $tcp->rx_opt.rcv_wscale : 0;
	tcps_cwnd = $has_tcp ? $tcp->snd_cwnd * $tcp->mss_cache : 0;
	tcps_cwnd_ssthresh = !$has_tcp ? 0 : $tcp->snd_ssthresh >= 0x7fffffff ? 0x7fffffff :
		$tcp->snd_ssthresh * $tcp->mss_cache;
	tcps_rto = $has_tcp ? $tcp->inet_conn.icsk_rto * $jiffy / 1000000 : 0;
	tcps_mss = $has_tcp ? $tcp->mss_cache : 0;
	tcps_rtt = $has_tcp ? ($tcp->srtt_us >> 3) / 1000 : 0;
	tcps_rtt_sd = $has_tcp ? ($tcp->mdev_us >> 2) / 1000 : 0;
	/* snd_nxt passes new data only after it has been sent. */
	tcps_retransmit = $has_tcp && this->$net.outbound &&
		this->$net.payload > (this->$net.transport[12] >> 4) * 4 &&
		(int32_t)($word[this->$net.transport + 4] - $tcp->snd_nxt) < 0;
};

typedef struct tcplsinfo {
	int tcps_state;
} tcplsinfo_t;

translator tcplsinfo_t < struct $net *unused > {
	tcps_state = this->$net.old_state;
};

#pragma D provides $default_tcp_state_string
inline string $default_tcp_state_string[int state] =
	state == TCP_STATE_ESTABLISHED ? "state-established" :
	state == TCP_STATE_SYN_SENT ? "state-syn-sent" :
	state == TCP_STATE_SYN_RECEIVED ? "state-syn-received" :
	state == TCP_STATE_FIN_WAIT_1 ? "state-fin-wait-1" :
	state == TCP_STATE_FIN_WAIT_2 ? "state-fin-wait-2" :
	state == TCP_STATE_TIME_WAIT ? "state-time-wait" :
	state == TCP_STATE_CLOSED ? "state-closed" :
	state == TCP_STATE_CLOSE_WAIT ? "state-close-wait" :
	state == TCP_STATE_LAST_ACK ? "state-last-ack" :
	state == TCP_STATE_LISTEN ? "state-listen" :
	state == TCP_STATE_CLOSING ? "state-closing" :
	state == TCP_STATE_IDLE ? "state-idle" : "<unknown>";
