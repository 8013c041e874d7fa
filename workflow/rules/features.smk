# The label-free stages. A job is one stage on one shard of clips. Long chains have the higher priority.


rule features:
    """All label-free features."""
    input:
        FEATURES,


rule probe_videos:
    """Duration, frame rate, sound and damage."""
    input:
        unpack(bridge.inputs(feature_jobs.extract, "probe")),
    output:
        touch(paths.shard("probe", "{shard}")),
    log:
        "logs/probe_videos/{shard}.log",
    benchmark:
        "results/benchmarks/probe_videos/{shard}.tsv"
    conda:
        ENVIRONMENT
    resources:
        **needs.stage("probe"),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule align_faces:
    """Follow the speaker's face: crops, head pose and action units."""
    input:
        unpack(bridge.inputs(feature_jobs.extract, "face")),
    output:
        touch(paths.shard("face", "{shard}")),
    log:
        "logs/align_faces/{shard}.log",
    benchmark:
        "results/benchmarks/align_faces/{shard}.tsv"
    priority: 30
    conda:
        ENVIRONMENT
    resources:
        **needs.stage("face"),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule track_pose:
    """The speaker's skeleton."""
    input:
        unpack(bridge.inputs(feature_jobs.extract, "pose")),
    output:
        touch(paths.shard("pose", "{shard}")),
    log:
        "logs/track_pose/{shard}.log",
    benchmark:
        "results/benchmarks/track_pose/{shard}.tsv"
    priority: 10
    conda:
        ENVIRONMENT
    resources:
        **needs.stage("pose"),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule encode_behaviour:
    """The 13 behaviours."""
    input:
        unpack(bridge.inputs(feature_jobs.extract, "behaviour")),
    output:
        touch(paths.shard("behaviour", "{shard}")),
    log:
        "logs/encode_behaviour/{shard}.log",
    benchmark:
        "results/benchmarks/encode_behaviour/{shard}.tsv"
    conda:
        ENVIRONMENT
    resources:
        **needs.stage("behaviour"),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule extract_r2plus1d:
    """R(2+1)D maps of the face and of the whole frame."""
    input:
        unpack(bridge.inputs(feature_jobs.extract, "r2plus1d")),
    output:
        touch(paths.shard("r2plus1d", "{shard}")),
    log:
        "logs/extract_r2plus1d/{shard}.log",
    benchmark:
        "results/benchmarks/extract_r2plus1d/{shard}.tsv"
    priority: 32
    conda:
        ENVIRONMENT
    resources:
        **needs.stage("r2plus1d"),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule extract_vggish:
    """VGGish embeddings of the sound."""
    input:
        unpack(bridge.inputs(feature_jobs.extract, "vggish")),
    output:
        touch(paths.shard("vggish", "{shard}")),
    log:
        "logs/extract_vggish/{shard}.log",
    benchmark:
        "results/benchmarks/extract_vggish/{shard}.tsv"
    priority: 5
    conda:
        ENVIRONMENT
    resources:
        **needs.stage("vggish"),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule transcribe:
    """The given transcript, or Whisper's."""
    input:
        unpack(bridge.inputs(feature_jobs.extract, "transcript")),
    output:
        touch(paths.shard("transcript", "{shard}")),
    log:
        "logs/transcribe/{shard}.log",
    benchmark:
        "results/benchmarks/transcribe/{shard}.tsv"
    priority: 35
    conda:
        ENVIRONMENT
    resources:
        **needs.stage("transcript"),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule extract_bert:
    """BERT embeddings of the transcript."""
    input:
        unpack(bridge.inputs(feature_jobs.extract, "bert")),
    output:
        touch(paths.shard("bert", "{shard}")),
    log:
        "logs/extract_bert/{shard}.log",
    benchmark:
        "results/benchmarks/extract_bert/{shard}.tsv"
    priority: 5
    conda:
        ENVIRONMENT
    resources:
        **needs.stage("bert"),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule encode_images:
    """A frozen vision encoder on a few faces and whole frames."""
    input:
        unpack(bridge.inputs(feature_jobs.extract, "image")),
    output:
        touch(paths.shard("image", "{shard}")),
    log:
        "logs/encode_images/{shard}.log",
    benchmark:
        "results/benchmarks/encode_images/{shard}.tsv"
    priority: 5
    conda:
        ENVIRONMENT
    resources:
        **needs.stage("image"),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule encode_speech:
    """A frozen speech encoder on the sound."""
    input:
        unpack(bridge.inputs(feature_jobs.extract, "speech")),
    output:
        touch(paths.shard("speech", "{shard}")),
    log:
        "logs/encode_speech/{shard}.log",
    benchmark:
        "results/benchmarks/encode_speech/{shard}.tsv"
    priority: 5
    conda:
        ENVIRONMENT
    resources:
        **needs.stage("speech"),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule index_features:
    """One HDF5 file with a group for every clip."""
    input:
        unpack(bridge.inputs(feature_jobs.index)),
    output:
        "results/features/{stage}.h5",
    log:
        "logs/index_features/{stage}.log",
    wildcard_constraints:
        stage="|".join(STAGES),
    priority: 40
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m impressions.job {input.plan} 2> {log}"
