FROM python:3.11-slim
RUN pip install --no-cache-dir "a2a-sdk[http-server]" uvicorn
COPY shouter.py /
CMD ["python", "/shouter.py", "9000", "0.0.0.0"]
