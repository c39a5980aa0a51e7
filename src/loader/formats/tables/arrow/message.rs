//! The messages of Arrow IPC, and the arrays of one that is a record batch.

use std::ops::Range;
use std::sync::Arc;

use arrow_ipc::{CompressionType, MessageHeader, MetadataVersion};
use arrow_schema::{DataType, Schema};
use flatbuffers::{Follow, Verifiable, VerifierOptions};

use super::super::codec::StreamCodec;
use super::super::extent::Extent;
use super::super::guard::{damaged, guarded};
use super::super::table::Column;
use super::array::Array;
use super::schema::Step;
use super::{Batch, buffer};
use crate::error::{Error, Result, ensure};

pub enum Message {
    Schema(Schema),
    Batch(Header),
    /// Only columns that are not read have one.
    Dictionary,
    End,
}

/// A record batch's metadata.
pub struct Header {
    pub rows: u64,
    body: Extent,
    codec: Option<StreamCodec>,
    nodes: Vec<arrow_ipc::FieldNode>,
    buffers: Vec<arrow_ipc::Buffer>,
    /// How many further buffers each array of views has.
    view_buffers: Vec<i64>,
    unions_have_validity: bool,
}

impl Header {
    /// Where its body ends in the file.
    pub fn end(&self) -> u64 {
        self.body.start() + self.body.length()
    }
}

impl Message {
    /// Takes the message at the front of `rest`, without reading its body.
    pub fn take(rest: &mut Extent) -> Result<Self> {
        let start = rest.start();
        Self::parse(rest).map_err(|error| error.within(format!("the message at byte {start}")))
    }

    fn parse(rest: &mut Extent) -> Result<Self> {
        let mut word = || Ok(u32::from_le_bytes(rest.take_front(4)?.array_at(0)?));
        // Writers before Arrow 0.15 put no marker before the length.
        let length = word().and_then(|first| if first == u32::MAX { word() } else { Ok(first) })?;
        if length == 0 {
            return Ok(Self::End);
        }
        let bytes = rest.take_front(length.into())?.metadata()?;
        let message = root::<arrow_ipc::Message>(&bytes)?;
        let body = rest.take_front(message.bodyLength() as u64)?;
        if let Some(schema) = message.header_as_schema() {
            return read_schema(schema).map(Self::Schema);
        }
        if message.header_type() == MessageHeader::DictionaryBatch {
            return Ok(Self::Dictionary);
        }
        let batch =
            message.header_as_record_batch().ok_or_else(|| damaged("it is no part of a table"))?;
        let codec = batch.compression().map(|compression| match compression.codec() {
            CompressionType::LZ4_FRAME => Ok(StreamCodec::Lz4Frame),
            CompressionType::ZSTD => Ok(StreamCodec::Zstd),
            other => Err(Error::Unsupported(format!("compression {} is not read", other.0))),
        });
        Ok(Self::Batch(Header {
            rows: batch.length().try_into().map_err(|_| damaged("its length is negative"))?,
            body,
            codec: codec.transpose()?,
            nodes: batch.nodes().into_iter().flatten().copied().collect(),
            buffers: batch.buffers().into_iter().flatten().copied().collect(),
            view_buffers: batch.variadicBufferCounts().into_iter().flatten().collect(),
            unions_have_validity: message.version() < MetadataVersion::V5,
        }))
    }
}

/// Checks a flatbuffer, and gives its root.
pub fn root<'a, T: Follow<'a> + Verifiable + 'a>(bytes: &'a [u8]) -> Result<T::Inner> {
    // Its parts may be shared, so that a few bytes stand for a huge schema.
    let limits = VerifierOptions { max_apparent_size: 16 * bytes.len(), ..Default::default() };
    guarded(|| flatbuffers::root_with_opts::<T>(&limits, bytes).map_err(|_| "it is malformed"))
}

pub fn read_schema(schema: arrow_ipc::Schema) -> Result<Schema> {
    ensure!(Unsupported: schema.endianness() == arrow_ipc::Endianness::Little, "big-endian Arrow is not read");
    guarded(|| arrow_ipc::convert::try_fb_to_schema(schema))
        .map_err(|error| error.within("the schema"))
}

pub struct FileBatch {
    header: Header,
    first_row: u64,
    /// For each field.
    starts: Vec<Start>,
    steps: Arc<[Vec<Step>]>,
}

/// The nodes, buffers and arrays of views before a field's.
#[derive(Clone, Copy, Default)]
struct Start {
    node: usize,
    buffer: usize,
    view: usize,
}

impl FileBatch {
    pub fn new(
        header: Header,
        first_row: u64,
        schema: &Schema,
        steps: Arc<[Vec<Step>]>,
    ) -> Result<Self> {
        let (mut next, mut starts) = (Start::default(), Vec::new());
        for field in schema.fields() {
            starts.push(next);
            next.pass(field.data_type(), &header);
        }
        if (next.node, next.buffer) != (header.nodes.len(), header.buffers.len()) {
            return Err(damaged(format!("the batch at row {first_row} does not match the schema")));
        }
        Ok(Self { header, first_row, starts, steps })
    }
}

impl Start {
    fn pass(&mut self, data_type: &DataType, header: &Header) {
        let (buffers, children) = match data_type {
            DataType::Null => (0, vec![]),
            DataType::Binary | DataType::LargeBinary | DataType::Utf8 | DataType::LargeUtf8 => {
                (3, vec![])
            }
            DataType::BinaryView | DataType::Utf8View => {
                self.view += 1;
                let further = header.view_buffers.get(self.view - 1);
                (2 + further.map_or(0, |&count| count as u32 as usize), vec![])
            }
            DataType::List(child) | DataType::LargeList(child) | DataType::Map(child, _) => {
                (2, vec![child])
            }
            DataType::ListView(child) | DataType::LargeListView(child) => (3, vec![child]),
            DataType::FixedSizeList(child, _) => (1, vec![child]),
            DataType::Struct(children) => (1, children.iter().collect()),
            DataType::RunEndEncoded(ends, values) => (0, vec![ends, values]),
            DataType::Union(children, mode) => {
                let offsets = usize::from(*mode == arrow_schema::UnionMode::Dense);
                let buffers = usize::from(header.unions_have_validity) + 1 + offsets;
                (buffers, children.iter().map(|(_, child)| child).collect())
            }
            _ => (2, vec![]),
        };
        self.node += 1;
        self.buffer += buffers;
        children.into_iter().for_each(|child| self.pass(child.data_type(), header));
    }
}

impl Batch for FileBatch {
    fn rows(&self) -> Range<u64> {
        self.first_row..self.first_row + self.header.rows
    }

    fn is_sequential(&self) -> bool {
        self.header.codec.is_some()
    }

    fn arrays(&self, column: &Column) -> Result<(Vec<Array>, u64)> {
        let (header, start) = (&self.header, self.starts[column.index]);
        let nodes = &header.nodes[start.node..];
        if nodes[0].length() as u64 != header.rows {
            return Err(damaged(format!(
                "it has {} of the batch's {} rows",
                nodes[0].length(),
                header.rows
            )));
        }
        let mut buffers = header.buffers[start.buffer..].iter();
        let mut next_buffer = |needed: Option<u64>| {
            let stored = buffers.next().expect("the buffers were counted");
            let bytes = || header.body.slice(stored.offset() as u64, stored.length() as u64);
            needed.map(|needed| buffer::open(bytes()?, header.codec, needed)).transpose()
        };
        let array = |(&step, node): (&Step, &arrow_ipc::FieldNode)| {
            let length = node.length().try_into().map_err(|_| damaged("a length is negative"))?;
            let (bits, of_size) =
                (u64::div_ceil(length, 8), |size| length.saturating_mul(size as u64));
            let validity = next_buffer((node.null_count() != 0).then_some(bits))?;
            let data = match step {
                Step::List(size) | Step::Numbers(size) => next_buffer(Some(of_size(size)))?,
                Step::Booleans => next_buffer(Some(bits))?,
                Step::FixedList(_) => None,
            };
            Ok(Array { step, length, offset: 0, validity, data })
        };
        Ok((self.steps[column.index].iter().zip(nodes).map(array).collect::<Result<_>>()?, 0))
    }
}
