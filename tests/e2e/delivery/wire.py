"""The servers' messages for python3-protobuf, stated apart from proto/ so that they check it."""

import gzip
from collections import Counter
from dataclasses import dataclass

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from pprof import profile_class

# NUMBER:NAME:TYPE, with * for repeated.
MESSAGES = {
    "Pair": "1:name:string 2:value:string",
    "Raw": "1:raw_profile:bytes",
    "PushRequest": "1:series:PushSeries*",
    "PushSeries": "1:labels:Pair* 2:samples:Raw*",
    "WriteRawRequest": "2:series:RawSeries* 3:normalized:bool",
    "RawSeries": "1:labels:LabelSet 2:samples:Raw*",
    "LabelSet": "1:labels:Pair*",
    "ExportRequest": "1:resource_profiles:ResourceProfiles* 2:dictionary:Dictionary",
    "Dictionary": "1:mappings:Mapping* 2:locations:Location* 3:functions:Function* 4:links:Link*"
    " 5:strings:string* 6:attributes:Attribute* 7:stacks:Stack*",
    "ResourceProfiles": "1:resource:Resource 2:scope_profiles:ScopeProfiles*",
    "Resource": "1:attributes:KeyValue*",
    "ScopeProfiles": "1:scope:Scope 2:profiles:Profile*",
    "Scope": "1:name:string 2:version:string",
    "Profile": "1:sample_type:ValueType 2:samples:Sample* 3:time:fixed64 4:duration:uint64"
    " 5:period_type:ValueType 6:period:int64",
    "ValueType": "1:type:int32 2:unit:int32",
    "Sample": "1:stack:int32 3:link:int32 4:values:int64*",
    "Stack": "1:locations:int32*",
    "Link": "1:trace_id:bytes 2:span_id:bytes",
    "Mapping": "1:start:uint64 2:limit:uint64 3:offset:uint64 4:filename:int32 5:attributes:int32*",
    "Location": "1:mapping:int32 2:address:uint64 3:lines:Line*",
    "Line": "1:function:int32 2:line:int64",
    "Function": "1:name:int32 2:system_name:int32 3:filename:int32 4:start_line:int64",
    "Attribute": "1:key:int32 2:value:AnyValue",
    "KeyValue": "1:key:string 2:value:AnyValue",
    "AnyValue": "1:string:string",
}


def _build():
    file = descriptor_pb2.FileDescriptorProto(name="wire.proto", syntax="proto3")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field_name, kind in (field.split(":") for field in fields.split()):
            field = message.field.add(name=field_name, number=int(number))
            field.label = field.LABEL_REPEATED if kind.endswith("*") else field.LABEL_OPTIONAL
            kind = kind.rstrip("*")
            if kind in MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.MessageFactory(pool).GetMessages([file.name])


_CLASSES = _build()


def parse(name, data):
    return _CLASSES[name].FromString(data)


@dataclass
class Stored:
    """One profile as a server keeps it. Stacks are names, leaf first, and count samples."""

    labels: dict
    type: str
    time_ns: int
    stacks: Counter
    size: int = 0
    with_ids: tuple = ()  # The labels of each sample that has any.
    comments: tuple = ()


def parse_pprof(data):
    return profile_class().FromString(gzip.decompress(data))


def type_id(strings, name, sample_type, period_type):
    parts = (sample_type.type, sample_type.unit, period_type.type, period_type.unit)
    return ":".join([name, *(strings[part] for part in parts)])


def pprof_stacks(pprof):
    """The first value of each stack."""
    names = {function.id: pprof.string_table[function.name] for function in pprof.function}
    frames = {
        place.id: [names[line.function_id] for line in place.line] for place in pprof.location
    }
    stacks = Counter()
    for sample in pprof.sample:
        stacks[tuple(name for id in sample.location_id for name in frames[id])] += sample.value[0]
    return stacks


def in_samples(stacks, period):
    assert not any(value % period for value in stacks.values())
    return Counter({stack: value // period for stack, value in stacks.items()})
