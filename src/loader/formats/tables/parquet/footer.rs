//! A file's metadata: its schema, and where each column's pages are.

use parquet::basic::CompressionCodec;
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
};

use super::super::codec::{Codec, StreamCodec};
use super::super::extent::Extent;
use super::super::guard::{damaged, guarded};
use super::thrift::{self, Item};
use crate::error::{Error, Result, ensure};

const MAX_SCHEMA_DEPTH: usize = 64;
/// Of any list in the footer: the schema's nodes, the row groups, a row group's columns.
const MAX_LIST_LENGTH: u64 = 1 << 20;
/// The crate copies each node's name for every column below it.
const MAX_PATH_BYTES: u64 = 256 << 20;

/// One column of one row group.
#[derive(Clone)]
pub struct Chunk {
    pub pages: Extent,
    pub codec: Option<Codec>,
    /// Its values and nulls.
    pub entries: u64,
    /// Whether its statistics say so.
    pub has_no_nulls: bool,
}

pub fn read(file: &Extent) -> Result<ParquetMetaData> {
    let signature = file.array_at(0)?;
    ensure!(Unsupported: signature != *b"PARE", "the file is encrypted: decrypt it first");
    ensure!(BadSource: signature == *b"PAR1", "the file does not start with PAR1, as Parquet does");
    let bytes = file.footer("PAR1")?.metadata()?;
    check_limits(&bytes)?;
    let parse = || {
        let schema = ParquetMetaDataReader::decode_schema(&bytes)?;
        let options = ParquetMetaDataOptions::new().with_schema(schema);
        ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(&options))
    };
    guarded(parse).map_err(|error| error.within("the footer"))
}

/// The crate reserves room for each list, and recurses as deep as the schema goes.
fn check_limits(footer: &[u8]) -> Result<()> {
    const SCHEMA: i64 = 2;
    const NAME: i64 = 4;
    const CHILDREN: i64 = 5;
    // For each unfinished group, its children to come and the bytes of its path.
    let mut groups = Vec::<(i64, u64)>::new();
    let (mut name, mut children) = (0, 0);
    let (mut longest, mut deepest, mut path_bytes) = (0, 0, 0_u64);
    let length = thrift::walk(footer, &mut |path, item| match (path, item) {
        (_, Item::List(length)) => longest = length.max(longest),
        ([SCHEMA, NAME], Item::Bytes(length)) => name = length,
        ([SCHEMA, CHILDREN], Item::Integer(count)) => children = (count as i32).into(),
        ([SCHEMA], Item::StructEnd) if deepest <= MAX_SCHEMA_DEPTH => {
            let mut bytes = name + size_of::<String>() as u64;
            if let Some((to_come, above)) = groups.last_mut() {
                *to_come -= 1;
                bytes += *above;
            }
            path_bytes = path_bytes.saturating_add(bytes);
            groups.push((children, bytes));
            deepest = groups.len().max(deepest);
            while groups.pop_if(|(to_come, _)| *to_come <= 0).is_some() {}
            (name, children) = (0, 0);
        }
        _ => {}
    });
    length.ok_or_else(|| damaged("the footer is malformed"))?;
    ensure!(BadSource: deepest <= MAX_SCHEMA_DEPTH, "the schema nests over {MAX_SCHEMA_DEPTH} deep");
    ensure!(
        BadSource: longest <= MAX_LIST_LENGTH,
        "the footer lists {longest} columns or row groups, but the limit is {MAX_LIST_LENGTH}"
    );
    ensure!(BadSource: path_bytes <= MAX_PATH_BYTES, "the columns' full names take over 256 MiB");
    Ok(())
}

impl Chunk {
    pub fn new(file: &Extent, metadata: &ColumnChunkMetaData) -> Result<Self> {
        ensure!(Unsupported: metadata.file_path().is_none(), "its data is in another file");
        let codec = match metadata.compression_codec() {
            CompressionCodec::UNCOMPRESSED => None,
            CompressionCodec::SNAPPY => Some(Codec::Snappy),
            CompressionCodec::LZ4_RAW => Some(Codec::Lz4Block),
            CompressionCodec::LZ4 => Some(Codec::Lz4Hadoop),
            CompressionCodec::GZIP => Some(Codec::Stream(StreamCodec::Gzip)),
            CompressionCodec::BROTLI => Some(Codec::Stream(StreamCodec::Brotli)),
            CompressionCodec::ZSTD => Some(Codec::Stream(StreamCodec::Zstd)),
            other => return Err(Error::Unsupported(format!("{other:?} compression is not read"))),
        };
        // Some writers give an absent dictionary the offset 0.
        let dictionary = metadata.dictionary_page_offset().filter(|&offset| offset > 0);
        let start = dictionary.unwrap_or(metadata.data_page_offset());
        let nulls = metadata.statistics().and_then(|statistics| statistics.null_count_opt());
        Ok(Self {
            pages: file.slice(start as u64, metadata.compressed_size() as u64)?,
            codec,
            entries: metadata.num_values().max(0) as u64,
            has_no_nulls: nulls == Some(0),
        })
    }
}
