"""A `SetBool` server on Cyclone DDS, with the topics and the header of rmw_cyclonedds."""

import time
from dataclasses import dataclass

from cyclonedds.core import Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlStruct, types
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

Gid = types.array[types.uint8, 16]


@dataclass
class Request(IdlStruct, typename="std_srvs::srv::dds_::SetBool_Request_"):
    client: types.uint64
    number: types.int64
    data: bool


@dataclass
class Response(IdlStruct, typename="std_srvs::srv::dds_::SetBool_Response_"):
    client: types.uint64
    number: types.int64
    success: bool
    message: str


@dataclass
class Id(IdlStruct, typename="rmw_dds_common::msg::dds_::Gid_"):
    data: Gid


@dataclass
class NodeInfo(IdlStruct, typename="rmw_dds_common::msg::dds_::NodeEntitiesInfo_"):
    namespace: str
    name: str
    readers: types.sequence[Id]
    writers: types.sequence[Id]


@dataclass
class Info(IdlStruct, typename="rmw_dds_common::msg::dds_::ParticipantEntitiesInfo_"):
    gid: Id
    nodes: types.sequence[NodeInfo]


def main():
    home, reliable = DomainParticipant(), Policy.Reliability.Reliable(10**9)
    requests = DataReader(home, Topic(home, "rq/gripRequest", Request), Qos(reliable))
    replies = DataWriter(home, Topic(home, "rr/gripReply", Response), Qos(reliable))
    latched = Qos(reliable, Policy.Durability.TransientLocal)
    graph = DataWriter(home, Topic(home, "ros_discovery_info", Info), latched)
    own, reader, writer = (Id(entity.guid.bytes) for entity in (home, requests, replies))
    graph.write(Info(own, [NodeInfo("/", "gripper", [reader], [writer])]))
    while True:
        for request in requests.take(10):
            if isinstance(request, Request):
                replies.write(Response(request.client, request.number, request.data, "stuck"))
        time.sleep(0.02)


if __name__ == "__main__":
    main()
