"""How a job would run."""

from ctypes import c_void_p
from dataclasses import dataclass

from flowrun import _native


@dataclass(frozen=True)
class NodeType:
    op: str
    name: str | None
    dtype: str
    shape: tuple[int | None, ...]


@dataclass(frozen=True)
class Plan:
    nodes: list[NodeType]
    passes: int
    device_bytes: int
    host_bytes: int
    text: str

    def __getitem__(self, name: str) -> NodeType:
        return {node.name: node for node in self.nodes}[name]

    def __str__(self) -> str:
        return self.text


def _node_type(node: _native.NodeType) -> NodeType:
    shape = tuple(size if size >= 0 else None for size in node.shape[: node.rank])
    name = node.name.decode(errors="replace") or None
    return NodeType(node.op.decode(), name, node.dtype.decode(), shape)


def plan_of(engine: c_void_p, job: c_void_p) -> Plan:
    _native.library.flowrun_plan(engine, job, plan := _native.JobPlan())
    nodes = [_node_type(node) for node in plan.nodes[: plan.node_count]]
    text = plan.text.decode(errors="replace")
    return Plan(nodes, plan.passes, plan.device_bytes, plan.host_bytes, text)
