FROM hivelet:0.1.0
USER root
RUN pip install --no-cache-dir pandas
