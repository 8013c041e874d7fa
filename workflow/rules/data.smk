# Videos and weights.


if project.data is None:

    rule film_demo:
        """Generate the demo's videos."""
        input:
            unpack(bridge.inputs(feature_jobs.film_demo)),
        output:
            paths.VIDEOS_READY,
        log:
            "logs/film_demo.log",
        benchmark:
            "results/benchmarks/film_demo.tsv"
        conda:
            ENVIRONMENT
        threads: 4
        resources:
            **needs.plain(minutes=10),
        shell:
            "python -m impressions.job {input.plan} 2> {log}"

else:

    rule unpack_archive:
        """Take the clips out of one of ChaLearn's zips."""
        input:
            unpack(bridge.inputs(feature_jobs.unpack)),
        output:
            paths.unpacked("{archive}"),
        log:
            "logs/unpack_archive/{archive}.log",
        benchmark:
            "results/benchmarks/unpack_archive/{archive}.tsv"
        wildcard_constraints:
            archive=r"\w+",
        conda:
            ENVIRONMENT
        resources:
            **needs.plain(minutes=60),
        shell:
            "python -m impressions.job {input.plan} 2> {log}"

    rule check_unpacked:
        """Stop before any feature is computed if the archives lack videos."""
        input:
            unpack(bridge.inputs(feature_jobs.check_unpacked)),
        output:
            paths.VIDEOS_READY,
        log:
            "logs/check_unpacked.log",
        localrule: True
        conda:
            ENVIRONMENT
        shell:
            "python -m impressions.job {input.plan} 2> {log}"


rule fetch_weights:
    """Runs where Snakemake does, as compute nodes may have no network."""
    input:
        unpack(bridge.inputs(feature_jobs.fetch)),
    output:
        paths.weights("{name}"),
    log:
        "logs/fetch_weights/{name}.log",
    wildcard_constraints:
        name=r"\w+",
    priority: 100
    localrule: True
    conda:
        ENVIRONMENT
    threads: needs.fetching_threads
    shell:
        "python -m impressions.job {input.plan} 2> {log}"
