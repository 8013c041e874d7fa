# Training and prediction.


rule train_segment_network:
    """Pre-train C3D, then train the C3D-Transformer with domain-specific learning."""
    input:
        unpack(bridge.inputs(model_jobs.train_segments)),
    output:
        paths.segment_weights("{model}"),
    log:
        "logs/train_segment_network/{model}.log",
    benchmark:
        "results/benchmarks/train_segment_network/{model}.tsv"
    priority: 25
    conda:
        ENVIRONMENT
    threads: needs.training_threads
    resources:
        **needs.training(seconds=3),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule embed_segments:
    """Embed every segment of every clip."""
    input:
        unpack(bridge.inputs(feature_jobs.extract, "segments")),
    output:
        touch(paths.shard("segments", "{shard}", "{owner}")),
    log:
        "logs/embed_segments/{owner}/{shard}.log",
    benchmark:
        "results/benchmarks/embed_segments/{owner}/{shard}.tsv"
    priority: 25
    conda:
        ENVIRONMENT
    resources:
        **needs.stage("segments"),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule make_heatmaps:
    """Amplitude and phase of the embeddings over each clip."""
    input:
        unpack(bridge.inputs(feature_jobs.extract, "spectral")),
    output:
        touch(paths.shard("spectral", "{shard}", "{owner}")),
    log:
        "logs/make_heatmaps/{owner}/{shard}.log",
    benchmark:
        "results/benchmarks/make_heatmaps/{owner}/{shard}.tsv"
    priority: 25
    conda:
        ENVIRONMENT
    resources:
        **needs.stage("spectral"),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule index_variant_features:
    """A variant with a segment network of its own keeps these files in its folder."""
    input:
        unpack(bridge.inputs(feature_jobs.index)),
    output:
        "results/models/{owner}/features/{stage}.h5",
    log:
        "logs/index_variant_features/{owner}/{stage}.log",
    wildcard_constraints:
        stage="segments|spectral",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule train_regressor:
    """The spectral model's multi-task regressor."""
    input:
        unpack(bridge.inputs(model_jobs.train)),
    output:
        paths.card("{model}"),
    log:
        "logs/train_regressor/{model}.log",
    benchmark:
        "results/benchmarks/train_regressor/{model}.tsv"
    wildcard_constraints:
        model=bridge.models_of("spectral"),
    conda:
        ENVIRONMENT
    resources:
        **needs.training(seconds=0.5),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule train_cross_attention:
    """The cross-attention model."""
    input:
        unpack(bridge.inputs(model_jobs.train)),
    output:
        paths.card("{model}"),
    log:
        "logs/train_cross_attention/{model}.log",
    benchmark:
        "results/benchmarks/train_cross_attention/{model}.tsv"
    wildcard_constraints:
        model=bridge.models_of("cross_attention"),
    conda:
        ENVIRONMENT
    threads: needs.training_threads
    resources:
        **needs.training(seconds=3),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule fit_kernels:
    """The fusion model, and its variants of one modality."""
    input:
        unpack(bridge.inputs(model_jobs.train)),
    output:
        paths.card("{model}"),
    log:
        "logs/fit_kernels/{model}.log",
    benchmark:
        "results/benchmarks/fit_kernels/{model}.tsv"
    wildcard_constraints:
        model=bridge.models_of("fusion"),
    conda:
        ENVIRONMENT
    threads: needs.training_threads
    resources:
        **needs.training(seconds=0.05),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule fit_ensemble:
    """Mix the other models by their validation predictions."""
    input:
        unpack(bridge.inputs(model_jobs.train)),
    output:
        paths.card("{model}"),
    log:
        "logs/fit_ensemble/{model}.log",
    wildcard_constraints:
        model=bridge.models_of("ensemble"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule fit_baseline:
    """The training mean, overall or by source."""
    input:
        unpack(bridge.inputs(model_jobs.train)),
    output:
        paths.card("{model}"),
    log:
        "logs/fit_baseline/{model}.log",
    wildcard_constraints:
        model=bridge.models_of("baselines"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "python -m impressions.job {input.plan} 2> {log}"


rule predict:
    """A model's scores for every clip."""
    input:
        unpack(bridge.inputs(model_jobs.predict)),
    output:
        paths.predictions("{model}"),
    log:
        "logs/predict/{model}.log",
    benchmark:
        "results/benchmarks/predict/{model}.tsv"
    conda:
        ENVIRONMENT
    resources:
        **needs.prediction(),
    shell:
        "python -m impressions.job {input.plan} 2> {log}"
