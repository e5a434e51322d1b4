/* What bindgen reads. Macros, and fields that move between DPDK's versions, are restated here. */
#include <stddef.h>

#include <rte_config.h>
#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <rte_mbuf.h>
#include <rte_mbuf_pool_ops.h>
#include <rte_version.h>

/* Offsets, because later versions hide these fields in anonymous unions. */
#define MBUF_FIELD(name, field, type) \
	_Static_assert(sizeof(((struct rte_mbuf *)0)->field) == sizeof(type), #field); \
	static const size_t FANWIRE_MBUF_##name = offsetof(struct rte_mbuf, field)

MBUF_FIELD(BUF_ADDR, buf_addr, void *);
MBUF_FIELD(BUF_LEN, buf_len, uint16_t);
MBUF_FIELD(DATA_LEN, data_len, uint16_t);
MBUF_FIELD(DATA_OFF, data_off, uint16_t);
MBUF_FIELD(NB_SEGS, nb_segs, uint16_t);
MBUF_FIELD(NEXT, next, void *);
MBUF_FIELD(OL_FLAGS, ol_flags, uint64_t);
MBUF_FIELD(PKT_LEN, pkt_len, uint32_t);
MBUF_FIELD(REFCNT, refcnt, uint16_t);

static const size_t FANWIRE_MBUF_SIZE = sizeof(struct rte_mbuf);
static const uint64_t FANWIRE_MBUF_ATTACHED = RTE_MBUF_F_EXTERNAL | RTE_MBUF_F_INDIRECT;
static const unsigned FANWIRE_MEMPOOL_NO_IOVA_CONTIG = RTE_MEMPOOL_F_NO_IOVA_CONTIG;
static const uint64_t FANWIRE_TX_MULTI_SEGS = RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
static const uint64_t FANWIRE_RSS_IP = RTE_ETH_RSS_IP;
static const uint64_t FANWIRE_RSS_UDP = RTE_ETH_RSS_UDP;

static inline int fanwire_errno(void)
{
	return rte_errno;
}

static inline int fanwire_link_is_up(uint16_t port)
{
	struct rte_eth_link link;

	return rte_eth_link_get_nowait(port, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

static inline void *fanwire_first_tx_queue(uint16_t port)
{
	return rte_eth_fp_ops[port].txq.data[0];
}
