//! Tables are written by the crates' own writers, which share no code with the readers of data.

mod choice;
mod damage;
mod memory;
mod rows;
mod stream;

use std::sync::Arc;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::types::Float64Type;
use arrow_array::{
    ArrayRef, Float64Array, ListArray, RecordBatch, RecordBatchIterator, RecordBatchReader,
};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};

use super::{open_ipc, open_parquet, open_stream};
use crate::error::Result;
use crate::loader::formats::testing::file_with;
use crate::loader::source::{Nulls, Selection, Source};

#[derive(Clone, Copy, Debug)]
enum Form {
    /// With pages of three rows.
    Parquet(WriterVersion, Compression),
    IpcFile(Option<CompressionType>),
    IpcStream(Option<CompressionType>),
    CStream,
}

const FORMS: [Form; 7] = [
    Form::Parquet(WriterVersion::PARQUET_1_0, Compression::SNAPPY),
    Form::Parquet(WriterVersion::PARQUET_2_0, Compression::LZ4_RAW),
    Form::IpcFile(None),
    Form::IpcFile(Some(CompressionType::LZ4_FRAME)),
    Form::IpcStream(None),
    Form::IpcStream(Some(CompressionType::ZSTD)),
    Form::CStream,
];

impl Form {
    /// Each batch is a row group.
    fn write(self, batches: &[RecordBatch]) -> Vec<u8> {
        let options = |codec| IpcWriteOptions::default().try_with_compression(codec).unwrap();
        let (mut bytes, schema) = (Vec::new(), batches[0].schema());
        match self {
            Self::Parquet(version, codec) => {
                return parquet(
                    batches,
                    pages_of(3).set_writer_version(version).set_compression(codec),
                );
            }
            Self::IpcFile(codec) => {
                let mut writer =
                    FileWriter::try_new_with_options(&mut bytes, &schema, options(codec)).unwrap();
                batches.iter().for_each(|batch| writer.write(batch).unwrap());
                writer.finish().unwrap();
            }
            Self::IpcStream(codec) => {
                let mut writer =
                    StreamWriter::try_new_with_options(&mut bytes, &schema, options(codec))
                        .unwrap();
                batches.iter().for_each(|batch| writer.write(batch).unwrap());
                writer.finish().unwrap();
            }
            Self::CStream => panic!("a C stream has no bytes"),
        }
        bytes
    }

    fn open(self, batches: &[RecordBatch], selection: &Selection) -> Result<Box<dyn Source>> {
        match self {
            Self::Parquet(..) => open_parquet(file_with(&self.write(batches)), selection),
            Self::CStream => {
                let (schema, batches) = (batches[0].schema(), Vec::from(batches));
                c_stream(RecordBatchIterator::new(batches.into_iter().map(Ok), schema), selection)
            }
            _ => open_ipc(file_with(&self.write(batches)), selection),
        }
    }
}

fn pages_of(rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder().set_data_page_row_count_limit(rows).set_write_batch_size(1)
}

fn parquet(batches: &[RecordBatch], properties: WriterPropertiesBuilder) -> Vec<u8> {
    let schema = batches[0].schema();
    let pandas = schema.metadata().get("pandas").cloned();
    let pair =
        pandas.map(|text| vec![parquet::file::metadata::KeyValue::new("pandas".into(), text)]);
    let options = parquet::arrow::arrow_writer::ArrowWriterOptions::new()
        .with_properties(properties.set_key_value_metadata(pair).build())
        .with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), schema, options).unwrap();
    for batch in batches {
        writer.write(batch).unwrap();
        writer.flush().unwrap();
    }
    writer.into_inner().unwrap()
}

fn c_stream(
    reader: impl RecordBatchReader + Send + 'static,
    selection: &Selection,
) -> Result<Box<dyn Source>> {
    let mut stream = FFI_ArrowArrayStream::new(Box::new(reader));
    // SAFETY: it is a live stream.
    unsafe { open_stream((&raw mut stream).cast(), selection) }
}

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
        .unwrap()
}

/// NaN is a null.
fn numbers(values: impl IntoIterator<Item = f64>) -> ArrayRef {
    Arc::new(values.into_iter().map(present).collect::<Float64Array>())
}

/// NaN is a null number.
fn lists<'a>(rows: impl IntoIterator<Item = Option<&'a [f64]>>) -> ArrayRef {
    let rows = rows.into_iter().map(|row| Some(row?.iter().copied().map(present)));
    Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(rows))
}

/// Lists of `lengths` entries of `inner`. `None` is a null.
fn nest(inner: ArrayRef, lengths: &[Option<i32>]) -> ArrayRef {
    let spans = lengths.iter().map(|length| length.map(|length| vec![Some(0.0); length as usize]));
    let (_, offsets, _, nulls) =
        ListArray::from_iter_primitive::<Float64Type, _, _>(spans).into_parts();
    Arc::new(ListArray::new(item(&inner), offsets, inner, nulls))
}

fn fixed(inner: ArrayRef, length: i32) -> ArrayRef {
    Arc::new(arrow_array::FixedSizeListArray::new(item(&inner), length, inner, None))
}

fn item(inner: &ArrayRef) -> arrow_schema::FieldRef {
    Arc::new(arrow_schema::Field::new_list_field(inner.data_type().clone(), true))
}

/// 1, 2, 3 and so on.
fn counting(count: u32) -> ArrayRef {
    numbers((1..=count).map(f64::from))
}

fn present(value: f64) -> Option<f64> {
    (!value.is_nan()).then_some(value)
}

fn zeroing() -> Selection {
    Selection { nulls: Nulls::Zero, ..Selection::default() }
}

fn naming(columns: &[&str]) -> Selection {
    Selection { columns: columns.iter().map(|&name| name.into()).collect(), ..Selection::default() }
}

#[track_caller]
fn assert_refused(source: Result<Box<dyn Source>>, cause: &str) {
    let message = crate::loader::formats::testing::refusal(source);
    assert!(message.contains(cause), "{message}");
}
