from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Document(_message.Message):
    __slots__ = ("text", "url")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    text: str
    url: str
    def __init__(self, text: _Optional[str] = ..., url: _Optional[str] = ...) -> None: ...

class ExtractRequest(_message.Message):
    __slots__ = ("url", "html", "body", "content_type")
    URL_FIELD_NUMBER: _ClassVar[int]
    HTML_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    CONTENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    url: str
    html: str
    body: bytes
    content_type: str
    def __init__(self, url: _Optional[str] = ..., html: _Optional[str] = ..., body: _Optional[bytes] = ..., content_type: _Optional[str] = ...) -> None: ...

class ExtractResponse(_message.Message):
    __slots__ = ("extracted_text", "text", "dropped_by", "drop_detail", "language")
    EXTRACTED_TEXT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    DROPPED_BY_FIELD_NUMBER: _ClassVar[int]
    DROP_DETAIL_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    extracted_text: str
    text: str
    dropped_by: str
    drop_detail: str
    language: str
    def __init__(self, extracted_text: _Optional[str] = ..., text: _Optional[str] = ..., dropped_by: _Optional[str] = ..., drop_detail: _Optional[str] = ..., language: _Optional[str] = ...) -> None: ...

class SubmitRequest(_message.Message):
    __slots__ = ("inputs",)
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, inputs: _Optional[_Iterable[str]] = ...) -> None: ...

class SubmitResponse(_message.Message):
    __slots__ = ("sent", "finished", "errors")
    SENT_FIELD_NUMBER: _ClassVar[int]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    sent: _containers.RepeatedScalarFieldContainer[str]
    finished: _containers.RepeatedScalarFieldContainer[str]
    errors: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, sent: _Optional[_Iterable[str]] = ..., finished: _Optional[_Iterable[str]] = ..., errors: _Optional[_Iterable[str]] = ...) -> None: ...

class CheckRequest(_message.Message):
    __slots__ = ("texts",)
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, texts: _Optional[_Iterable[str]] = ...) -> None: ...

class CheckResponse(_message.Message):
    __slots__ = ("results", "shards_checked", "shards")
    class Result(_message.Message):
        __slots__ = ("duplicate", "seen_share")
        DUPLICATE_FIELD_NUMBER: _ClassVar[int]
        SEEN_SHARE_FIELD_NUMBER: _ClassVar[int]
        duplicate: bool
        seen_share: float
        def __init__(self, duplicate: _Optional[bool] = ..., seen_share: _Optional[float] = ...) -> None: ...
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    SHARDS_CHECKED_FIELD_NUMBER: _ClassVar[int]
    SHARDS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[CheckResponse.Result]
    shards_checked: _containers.RepeatedScalarFieldContainer[int]
    shards: int
    def __init__(self, results: _Optional[_Iterable[_Union[CheckResponse.Result, _Mapping]]] = ..., shards_checked: _Optional[_Iterable[int]] = ..., shards: _Optional[int] = ...) -> None: ...

class ScoreRequest(_message.Message):
    __slots__ = ("documents",)
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    documents: _containers.RepeatedCompositeFieldContainer[Document]
    def __init__(self, documents: _Optional[_Iterable[_Union[Document, _Mapping]]] = ...) -> None: ...

class ScoreResponse(_message.Message):
    __slots__ = ("scores",)
    SCORES_FIELD_NUMBER: _ClassVar[int]
    scores: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, scores: _Optional[_Iterable[float]] = ...) -> None: ...

class ClassifyRequest(_message.Message):
    __slots__ = ("documents",)
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    documents: _containers.RepeatedCompositeFieldContainer[Document]
    def __init__(self, documents: _Optional[_Iterable[_Union[Document, _Mapping]]] = ...) -> None: ...

class ClassifyResponse(_message.Message):
    __slots__ = ("results",)
    class Label(_message.Message):
        __slots__ = ("id", "name", "confidence")
        ID_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
        id: int
        name: str
        confidence: float
        def __init__(self, id: _Optional[int] = ..., name: _Optional[str] = ..., confidence: _Optional[float] = ...) -> None: ...
    class Result(_message.Message):
        __slots__ = ("topic", "format")
        TOPIC_FIELD_NUMBER: _ClassVar[int]
        FORMAT_FIELD_NUMBER: _ClassVar[int]
        topic: ClassifyResponse.Label
        format: ClassifyResponse.Label
        def __init__(self, topic: _Optional[_Union[ClassifyResponse.Label, _Mapping]] = ..., format: _Optional[_Union[ClassifyResponse.Label, _Mapping]] = ...) -> None: ...
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[ClassifyResponse.Result]
    def __init__(self, results: _Optional[_Iterable[_Union[ClassifyResponse.Result, _Mapping]]] = ...) -> None: ...

class AnnotateRequest(_message.Message):
    __slots__ = ("documents", "taxonomy", "taxonomy_yaml", "model")
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    TAXONOMY_FIELD_NUMBER: _ClassVar[int]
    TAXONOMY_YAML_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    documents: _containers.RepeatedCompositeFieldContainer[Document]
    taxonomy: str
    taxonomy_yaml: str
    model: str
    def __init__(self, documents: _Optional[_Iterable[_Union[Document, _Mapping]]] = ..., taxonomy: _Optional[str] = ..., taxonomy_yaml: _Optional[str] = ..., model: _Optional[str] = ...) -> None: ...

class AnnotateResponse(_message.Message):
    __slots__ = ("classes", "results")
    class Result(_message.Message):
        __slots__ = ("probabilities", "error")
        PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
        ERROR_FIELD_NUMBER: _ClassVar[int]
        probabilities: _containers.RepeatedScalarFieldContainer[float]
        error: str
        def __init__(self, probabilities: _Optional[_Iterable[float]] = ..., error: _Optional[str] = ...) -> None: ...
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    classes: _containers.RepeatedScalarFieldContainer[str]
    results: _containers.RepeatedCompositeFieldContainer[AnnotateResponse.Result]
    def __init__(self, classes: _Optional[_Iterable[str]] = ..., results: _Optional[_Iterable[_Union[AnnotateResponse.Result, _Mapping]]] = ...) -> None: ...

class RewriteRequest(_message.Message):
    __slots__ = ("documents", "style", "model")
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    STYLE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    documents: _containers.RepeatedCompositeFieldContainer[Document]
    style: str
    model: str
    def __init__(self, documents: _Optional[_Iterable[_Union[Document, _Mapping]]] = ..., style: _Optional[str] = ..., model: _Optional[str] = ...) -> None: ...

class RewriteResponse(_message.Message):
    __slots__ = ("results",)
    class Result(_message.Message):
        __slots__ = ("text", "dropped_by", "drop_detail", "fidelity", "generated_tokens", "error")
        TEXT_FIELD_NUMBER: _ClassVar[int]
        DROPPED_BY_FIELD_NUMBER: _ClassVar[int]
        DROP_DETAIL_FIELD_NUMBER: _ClassVar[int]
        FIDELITY_FIELD_NUMBER: _ClassVar[int]
        GENERATED_TOKENS_FIELD_NUMBER: _ClassVar[int]
        ERROR_FIELD_NUMBER: _ClassVar[int]
        text: str
        dropped_by: str
        drop_detail: str
        fidelity: float
        generated_tokens: int
        error: str
        def __init__(self, text: _Optional[str] = ..., dropped_by: _Optional[str] = ..., drop_detail: _Optional[str] = ..., fidelity: _Optional[float] = ..., generated_tokens: _Optional[int] = ..., error: _Optional[str] = ...) -> None: ...
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[RewriteResponse.Result]
    def __init__(self, results: _Optional[_Iterable[_Union[RewriteResponse.Result, _Mapping]]] = ...) -> None: ...

class ProcessRequest(_message.Message):
    __slots__ = ("stage", "arrow")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    ARROW_FIELD_NUMBER: _ClassVar[int]
    stage: str
    arrow: bytes
    def __init__(self, stage: _Optional[str] = ..., arrow: _Optional[bytes] = ...) -> None: ...

class ProcessResponse(_message.Message):
    __slots__ = ("arrow",)
    ARROW_FIELD_NUMBER: _ClassVar[int]
    arrow: bytes
    def __init__(self, arrow: _Optional[bytes] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = ("all_sources",)
    ALL_SOURCES_FIELD_NUMBER: _ClassVar[int]
    all_sources: bool
    def __init__(self, all_sources: _Optional[bool] = ...) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ("stages", "states", "sources", "dead_letters")
    class Stage(_message.Message):
        __slots__ = ("name", "replicas", "lag", "dead_letters")
        NAME_FIELD_NUMBER: _ClassVar[int]
        REPLICAS_FIELD_NUMBER: _ClassVar[int]
        LAG_FIELD_NUMBER: _ClassVar[int]
        DEAD_LETTERS_FIELD_NUMBER: _ClassVar[int]
        name: str
        replicas: int
        lag: int
        dead_letters: int
        def __init__(self, name: _Optional[str] = ..., replicas: _Optional[int] = ..., lag: _Optional[int] = ..., dead_letters: _Optional[int] = ...) -> None: ...
    class Progress(_message.Message):
        __slots__ = ("id", "path", "state", "records", "share", "detail")
        ID_FIELD_NUMBER: _ClassVar[int]
        PATH_FIELD_NUMBER: _ClassVar[int]
        STATE_FIELD_NUMBER: _ClassVar[int]
        RECORDS_FIELD_NUMBER: _ClassVar[int]
        SHARE_FIELD_NUMBER: _ClassVar[int]
        DETAIL_FIELD_NUMBER: _ClassVar[int]
        id: str
        path: str
        state: str
        records: int
        share: float
        detail: str
        def __init__(self, id: _Optional[str] = ..., path: _Optional[str] = ..., state: _Optional[str] = ..., records: _Optional[int] = ..., share: _Optional[float] = ..., detail: _Optional[str] = ...) -> None: ...
    class Failure(_message.Message):
        __slots__ = ("stage", "path", "batch", "cause")
        STAGE_FIELD_NUMBER: _ClassVar[int]
        PATH_FIELD_NUMBER: _ClassVar[int]
        BATCH_FIELD_NUMBER: _ClassVar[int]
        CAUSE_FIELD_NUMBER: _ClassVar[int]
        stage: str
        path: str
        batch: int
        cause: str
        def __init__(self, stage: _Optional[str] = ..., path: _Optional[str] = ..., batch: _Optional[int] = ..., cause: _Optional[str] = ...) -> None: ...
    class StatesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    STAGES_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    DEAD_LETTERS_FIELD_NUMBER: _ClassVar[int]
    stages: _containers.RepeatedCompositeFieldContainer[GetStatusResponse.Stage]
    states: _containers.ScalarMap[str, int]
    sources: _containers.RepeatedCompositeFieldContainer[GetStatusResponse.Progress]
    dead_letters: _containers.RepeatedCompositeFieldContainer[GetStatusResponse.Failure]
    def __init__(self, stages: _Optional[_Iterable[_Union[GetStatusResponse.Stage, _Mapping]]] = ..., states: _Optional[_Mapping[str, int]] = ..., sources: _Optional[_Iterable[_Union[GetStatusResponse.Progress, _Mapping]]] = ..., dead_letters: _Optional[_Iterable[_Union[GetStatusResponse.Failure, _Mapping]]] = ...) -> None: ...
